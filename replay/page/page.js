// A recording is anyone's text. It reaches the page only through text nodes.
/* global atob, document, matchMedia, performance, setInterval, wasm_bindgen */

const ROWS = 30;
const PADDING = 8;
const FRAME_MS = 70;
const LARGEST_FILE = 64 << 20;

/** @type {(id: string) => HTMLElement} */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const slider = /** @type {HTMLInputElement} */ (part("slider"));
const picker = /** @type {HTMLInputElement} */ (part("file"));
const clock = () => Math.floor(performance.now());
/** @type {(ms: number) => string} */
const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;
/** @type {(json: string) => unknown} */
const parse = JSON.parse;

/** @type {Replay | undefined} */
let replay;
/** @type {Outline[]} */
let outline = [];
/** The clock at the last frame, while it plays. @type {number | undefined} */
let played;
/** What each part shows. One that has not changed is left alone, and so keeps its selected text. */
const drawn = /** @type {Map<Element, string>} */ (new Map());

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/** @type {(element: Element, ...children: (HTMLElement | string)[]) => void} */
function fill(element, ...children) {
  const key = JSON.stringify(children.map((child) => (typeof child === "string" ? child : child.outerHTML)));
  if (drawn.get(element) !== key) element.replaceChildren(...children);
  drawn.set(element, key);
}

/** The size of one of the floor's cells, in pixels. @type {() => DOMRect} */
function measure() {
  const cell = part("floor").appendChild(make("span", "", "0"));
  const size = cell.getBoundingClientRect();
  cell.remove();
  return size;
}
const cell = measure();

/** @type {(on: boolean) => void} */
function play(on) {
  played = on ? clock() : undefined;
  part("play").textContent = on ? "Pause" : "Play";
}

/** @type {(place: number) => void} */
function seek(place) {
  slider.valueAsNumber = place;
  draw();
}

/** @type {() => void} */
function draw() {
  if (!replay) return;
  const cols = Math.floor((part("floor").clientWidth - 2 * PADDING) / cell.width);
  const drawing = /** @type {Drawing} */ (parse(replay.draw(slider.valueAsNumber, cols, ROWS, clock())));
  const rows = drawing.floor.map((row) =>
    make("div", "", ...row.map(([classes, text, width]) => {
      const run = make("span", classes, text);
      run.style.width = `${width}ch`;
      return run;
    })),
  );
  fill(part("floor"), ...rows);
  drawing.reasons.forEach(({ state, light, reason }, index) => {
    const [name, , said] = part("agents").children[index].children;
    name.ariaPressed = String(index === drawing.chosen);
    fill(said, make("b", state, light), ` by the ${reason}`);
  });
  const { name } = outline[drawing.chosen];
  const sources = drawing.sources.map(({ won, cells }) =>
    make("tr", won ? "bold" : "", ...cells.map((text) => make("td", "", text))),
  );
  fill(part("place"), `${seconds(slider.valueAsNumber)} of ${seconds(replay.length())}`);
  fill(part("pane"), `The pane of ${name}`);
  fill(part("screen"), drawing.screen);
  fill(part("question"), `Why ${name} shows ${drawing.reasons[drawing.chosen].light}`);
  fill(part("recorded"), drawing.recorded ? `When this was recorded, the floor showed ${drawing.recorded}.` : "");
  fill(part("sources"), ...sources);
}

/** An agent's name, its light over time, and a place for the reason. @type {(agent: Outline, index: number) => HTMLElement} */
function lane({ name, changes }, index) {
  const [button, strip] = [make("button", "", name), make("div", "strip")];
  changes.forEach(({ at, state, light }, next) => {
    const stretch = strip.appendChild(make("span", state));
    stretch.style.flex = `${(changes.at(next + 1)?.at ?? Number(slider.max)) - at + 1} 0 2px`;
    stretch.title = `${light}, from ${seconds(at)}`;
    stretch.onclick = () => {
      play(false);
      seek(at);
    };
  });
  const row = make("div", "agent", button, strip, make("span", "reason"));
  row.onclick = () => {
    replay?.choose(index);
    draw();
  };
  return row;
}

/** What cannot be opened leaves the last replay in place. @type {(open: () => Replay | Promise<Replay>) => Promise<void>} */
async function load(open) {
  try {
    const opened = await open();
    replay?.free();
    replay = opened;
    outline = /** @type {Outline[]} */ (parse(replay.outline()));
    slider.max = String(replay.length());
    drawn.clear();
    part("agents").replaceChildren(...outline.map(lane));
    part("notes").textContent = outline.flatMap((agent) => agent.notes).join(" ");
    part("fault").textContent = "";
    play(!matchMedia("(prefers-reduced-motion)").matches);
    seek(0);
  } catch (error) {
    part("fault").textContent = `Cannot play it: ${error instanceof Error ? error.message : String(error)}`;
  }
}

/** @type {(files: File[]) => Promise<Replay>} */
async function read(files) {
  const about = files.find((file) => !file.name.endsWith(".ansi"));
  const screen = files.find((file) => file.name.endsWith(".ansi"));
  if (!about) throw new Error("open the .json file that `muxhive record` saved beside it");
  if (files.some((file) => file.size > LARGEST_FILE)) throw new Error("no recording is over 64 MiB");
  return wasm_bindgen.Replay.open(await about.text(), await screen?.text());
}

part("open").onclick = () => picker.click();
part("demo").onclick = () => load(() => wasm_bindgen.Replay.demo());
picker.onchange = () => load(() => read([...(picker.files ?? [])])).then(() => (picker.value = ""));
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  return load(() => read([...(event.dataTransfer?.files ?? [])]));
};
part("play").onclick = () => {
  if (slider.value === slider.max) seek(0);
  play(played === undefined);
};
slider.oninput = () => {
  play(false);
  draw();
};
slider.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -200, ArrowRight: 200 }[event.key];
  if (step === undefined) return;
  event.preventDefault();
  play(false);
  seek(slider.valueAsNumber + step);
});
part("floor").onkeydown = (event) => {
  if (!event.ctrlKey && !event.metaKey && replay?.key(event.key, clock())) event.preventDefault();
};
// A row that is redrawn under the pointer would swallow a click.
part("floor").onpointerup = (event) => {
  const { left, top } = part("floor").getBoundingClientRect();
  const [x, y] = [event.clientX - left - PADDING, event.clientY - top - PADDING];
  replay?.click(Math.floor(y / cell.height), Math.floor(x / cell.width), clock());
};

setInterval(() => {
  if (played !== undefined) {
    slider.valueAsNumber += clock() - played;
    play(slider.value !== slider.max);
  }
  draw();
}, FRAME_MS);

void load(async () => {
  const bytes = Uint8Array.from(atob(part("module").textContent ?? ""), (byte) => byte.charCodeAt(0));
  await wasm_bindgen({ module_or_path: bytes });
  return wasm_bindgen.Replay.demo();
});
