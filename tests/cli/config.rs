//! `config` and `config check`, which need no sidecar.

use serde_json::{Value, json};

use crate::home::{Home, finish};

const CONFIG: &str = ".config/muxhive/config.toml";

/// Runs `muxhive`, checks that it has written nothing and started no sidecar, and returns its exit code and output.
#[track_caller]
fn run(home: &Home, args: &[&str]) -> (i32, String, String) {
    let before = home.snapshot();
    let output = finish(&mut home.muxhive(args), b"");
    assert!(home.snapshot() == before && !home.run_dir().exists(), "{args:?} has left files");
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn values(home: &Home) -> Value {
    serde_json::from_str::<Value>(&run(home, &["config", "--json"]).1).unwrap()["values"].take()
}

#[test]
fn config_prints_the_files_values_over_the_defaults_as_a_config_that_means_the_same() {
    let home = Home::new();
    assert!(run(&home, &["config"]).1.contains("config.toml does not exist"));
    assert_eq!(values(&home)["slack"], Value::Null);

    home.write(
        CONFIG,
        "gates = ['Bash(git push*)']\n[floor]\ncolor = false\n[breaker]\ntokens = '2m'\n[slack]\n",
    );
    let given = values(&home);
    assert_eq!([&given["floor"]["colour"], &given["floor"]["corner"]], [false, true]);
    assert_eq!([&given["breaker"]["tokens"], &given["breaker"]["cost"]], [&json!("2m"), &Value::Null]);
    assert_eq!([&given["gates"], &given["slack"]["allow"]], [&json!(["Bash(git push*)"]), &json!([])]);

    home.write(CONFIG, run(&home, &["config"]).1);
    assert_eq!((run(&home, &["config", "check"]).0, values(&home)), (0, given));
}

#[test]
fn config_prints_each_lane_as_a_table_of_its_own() {
    let home = Home::new();
    assert_eq!(values(&home)["lanes"], json!({}));
    home.write(CONFIG, "[lanes.tests]\ncalls = ['Bash(npm test*)']\n[lanes.web]\nmax = 3\n");
    let lanes = json!({"tests": {"calls": ["Bash(npm test*)"], "max": 1}, "web": {"calls": [], "max": 3}});
    assert_eq!(values(&home)["lanes"], lanes);
    home.write(CONFIG, run(&home, &["config"]).1);
    assert_eq!(values(&home)["lanes"], lanes);
    let (code, _, stderr) = run(&home, &["config", "check"]);
    assert!(code == 1 && stderr.contains("[lanes.web] has no calls"), "{stderr}");
}

#[test]
fn config_masks_a_secret_and_prints_the_last_good_values_of_a_broken_file() {
    let home = Home::new();
    let secret = "s3cr3tPassw0rd9x";
    let good = format!("[notices]\ncommand = 'curl -H \"Authorization: Bearer {secret}\" localhost'\n");
    home.write(".local/state/muxhive/config.good.toml", good);
    home.write(CONFIG, "[notices]\ncomand = 'x'\n");
    for args in [&["config"][..], &["config", "--json"]] {
        let (code, stdout, stderr) = run(&home, args);
        assert!(code == 0 && stdout.contains("curl") && !stdout.contains(secret), "{stdout}");
        assert!(stderr.contains("line 2"), "{stderr}");
    }
}

#[test]
fn config_check_names_the_line_and_the_fix_of_each_mistake() {
    let home = Home::new();
    assert_eq!(run(&home, &["config", "check"]).0, 0);

    home.write(CONFIG, "[floor]\ncolours = true\n");
    home.write(".config/muxhive/harnesses/claude.toml", "[typing]\n\n\nenter_delay = 5\n");
    let (code, _, stderr) = run(&home, &["config", "check"]);
    assert_eq!(code, 1);
    for part in
        ["line 2 of config.toml", "did you mean \"colour\"", "claude.toml", "line 4", "enter_delay_ms"]
    {
        assert!(stderr.contains(part), "{part} is missing from {stderr}");
    }
    let checked: Value = serde_json::from_str(&run(&home, &["config", "check", "--json"]).1).unwrap();
    assert_eq!((&checked["ok"], checked["problems"].as_array().unwrap().len()), (&json!(false), 2));
    assert_eq!(checked["error"]["code"], "invalid");
}
