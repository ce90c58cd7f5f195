//! Running programs to their end.

use std::{
    fmt,
    io::Write,
    process::{Command, Stdio},
    sync::LazyLock,
};

use serde_json::Value;

use super::{TRELLIS_NAMESPACE, checkout};

static PATH: LazyLock<String> =
    LazyLock::new(|| run(&mut Command::new(checkout("scripts/programs")), "").ok().trim().into());

#[derive(Clone, Debug)]
#[must_use = "check it, for example with ok() or failed()"]
pub struct Output {
    /// -1 after a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The standard output of a success.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self}");
        self.stdout
    }

    /// Asserts a failure whose output holds `text`.
    #[track_caller]
    pub fn failed(&self, text: &str) {
        let said = self.stderr.contains(text) || self.stdout.contains(text);
        assert!(self.code != 0 && said, "expected a failure with {text:?}, got {self}");
    }

    /// For `eventually`.
    pub fn result(self) -> Result<String, Self> {
        if self.code == 0 { Ok(self.stdout) } else { Err(self) }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {}\n{:.8000}{:.8000}", self.code, self.stdout, self.stderr)
    }
}

/// A program such as kubectl or helm, run in the checkout. It cannot reach the user's own cluster.
pub fn program(name: &str) -> Command {
    let mut command = Command::new(name);
    command.current_dir(checkout("")).env("PATH", &*PATH).env("KUBECONFIG", "/dev/null");
    let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in inherited.filter(|name| {
        ["HELM_", "KUBERNETES_", "POD_", "INGRESS_"].iter().any(|prefix| name.starts_with(prefix))
    }) {
        command.env_remove(name);
    }
    command.env("NO_PROXY", "127.0.0.1,localhost").env("no_proxy", "127.0.0.1,localhost");
    command
}

#[track_caller]
pub fn run(command: &mut Command, stdin: &str) -> Output {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let mut pipe = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || pipe.write_all(stdin.as_bytes()));
        child.wait_with_output().unwrap()
    });
    Output {
        code: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

/// Renders the chart with no cluster.
pub fn helm_template(values: &Value) -> Output {
    let arguments =
        ["template", "trellis", "charts/trellis", "-n", TRELLIS_NAMESPACE, "--kube-version=1.34.0", "-f-"];
    run(program("helm").args(arguments), &values.to_string())
}

/// The documents of a YAML text, without the empty ones.
pub fn documents(yaml: &str) -> Vec<Value> {
    let documents = yaml.split("\n---\n").map(|text| serde_saphyr::from_str::<Value>(text).unwrap());
    documents.filter(|document| !document.is_null()).collect()
}
