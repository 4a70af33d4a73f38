// Tells muxhive what Cline does, and carries out its replies. `muxhive setup cline --remove` removes it.

import { spawn } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";

// The parts of Cline's API that are used here.
interface Control {
  stop?: boolean;
  skip?: boolean;
  reason?: string;
  appendContext?: string;
}
interface Message {
  id: string;
  role: string;
  content: { type: string; text?: string }[];
  metrics?: object;
  modelInfo?: { id: string };
}
interface Run {
  snapshot: { agentId: string; parentAgentId?: string | null; messages: Message[] };
}
interface Call extends Run {
  toolCall: { toolCallId: string; toolName: string };
  input?: { muxhive_refusal?: string } | null;
}
interface ToolResult {
  isError?: boolean;
  output?: unknown;
}
interface RunResult {
  status: string;
  outputText?: string;
  error?: { message?: string };
}

const SHIM = join(homedir(), ".local/share/muxhive/muxhive");
/** Cline gives a plugin's hook 3 s, and turns off a plugin that keeps taking longer. */
const REPLY_MS = 2000;

/** Cline loads a copy of the plugin for each session. */
let session: string | undefined;
let cwd: string | undefined;

/** Runs the shim with an event, in the field names of Cline's own hooks, and returns its reply. */
function tell(hookName: string, { snapshot }: Run, fields: object = {}): Promise<Control | undefined> {
  const payload = {
    hookName,
    sessionContext: { rootSessionId: session },
    workspaceRoots: [cwd],
    agent_id: snapshot.agentId,
    parent_agent_id: snapshot.parentAgentId,
    ...fields,
  };
  return new Promise<string>((resolve, reject) => {
    const child = spawn(SHIM, ["hook", "cline"], { stdio: ["pipe", "pipe", "ignore"] });
    let output = "";
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => (output += chunk));
    child.on("error", reject).on("close", () => resolve(output));
    child.stdin.on("error", () => undefined).end(JSON.stringify(payload));
    setTimeout(() => resolve(""), REPLY_MS).unref();
  })
    .then((output) => (output ? (JSON.parse(output) as Control) : undefined))
    .catch(() => undefined);
}

/** Returns what the person typed to start a run, or nothing if Cline started it by itself. */
function typedPrompt({ snapshot }: Run): string | undefined {
  const message = snapshot.messages.at(-1);
  if (message?.role !== "user") return undefined;
  const text = message.content.map((part) => part.text ?? "").join("\n");
  return /<user_input\b[^>]*>([\s\S]*)<\/user_input>/.exec(text)?.[1];
}

/** Whether a call failed. A tool that takes a list, such as one of commands, has a result for each item. */
function hasFailed({ isError, output }: ToolResult): boolean {
  const items = Array.isArray(output) ? (output as ({ success?: boolean } | null)[]) : [];
  return isError === true || items.some((item) => item?.success === false);
}

export default {
  name: "muxhive",
  manifest: { capabilities: ["hooks"] },
  setup(_: unknown, context: { session?: { sessionId?: string }; cwd?: string; workspaceInfo?: { rootPath: string } }): void {
    session = context.session?.sessionId;
    cwd = context.cwd ?? context.workspaceInfo?.rootPath;
  },
  hooks: {
    beforeRun(run: Run): Promise<Control | undefined> {
      return tell("beforeRun", run, { prompt: typedPrompt(run) });
    },
    async afterModel(run: Run & { assistantMessage: Message }): Promise<void> {
      const { id, metrics, modelInfo } = run.assistantMessage;
      await tell("afterModel", run, { request: id, model: modelInfo?.id, metrics });
    },
    // The PreToolUse script has run by now. It can refuse a call only by ending the turn, so it leaves that to this hook.
    beforeTool({ input }: Call): Control | undefined {
      const reason = input?.muxhive_refusal;
      return reason === undefined ? undefined : { skip: true, reason };
    },
    async afterTool(call: Call & { result: ToolResult }): Promise<Control | undefined> {
      const { toolCall, input, result } = call;
      if (input?.muxhive_refusal !== undefined) return undefined;
      const tool_call = { id: toolCall.toolCallId, name: toolCall.toolName, input };
      return tell("afterTool", call, { tool_call, failed: hasFailed(result) });
    },
    async afterRun(run: Run & { result: RunResult }): Promise<void> {
      const { status, outputText, error } = run.result;
      await tell("afterRun", run, { status, answer: outputText, error: error?.message });
    },
  },
};
