//! `trellis doctor`.

mod permissions;
mod probe;
mod registrations;
mod rivals;

use std::process::ExitCode;

use super::{ClusterOptions, Outcome, block_on, installed, print, printable};
use crate::{
    cluster::{Api, Served},
    model::Catalog,
};

/// Find out why admission is not working
///
/// It stores nothing. Exits 0 if all is well, 1 if something is wrong, and 2 if it cannot reach the cluster.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    cluster: ClusterOptions,
}

/// The word that starts a problem's line.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Unregistered,
    Unreachable,
    Untrusted,
    Permission,
    Misconfigured,
    Failing,
    /// The check itself could not be made.
    Unchecked,
}

struct Problem {
    fault: Fault,
    found: String,
    fix: String,
}

/// What is in order, or a problem.
type Finding = Result<String, Problem>;

/// What every check starts from.
struct Installation<'a> {
    api: &'a Api,
    namespace: &'a str,
    catalog: Catalog,
    served: Served,
}

const UPGRADE: &str = "run `helm upgrade --install` with the chart and your values";

impl Fault {
    fn found(self, found: impl Into<String>, fix: impl Into<String>) -> Problem {
        Problem { fault: self, found: found.into(), fix: fix.into() }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Unregistered => "unregistered",
            Self::Unreachable => "unreachable",
            Self::Untrusted => "untrusted",
            Self::Permission => "lacking permission",
            Self::Misconfigured => "misconfigured",
            Self::Failing => "failing",
            Self::Unchecked => "not checked",
        }
    }
}

fn unchecked(what: &str, error: impl std::fmt::Display) -> Problem {
    Fault::Unchecked
        .found(format!("{what}: {error}"), "run `trellis doctor` again, as a cluster administrator")
}

pub fn run(options: Options) -> Outcome {
    block_on(async {
        let api = options.cluster.connect().await?;
        api.get_path("/version").await.map_err(|error| error.to_string())?;
        let findings = examine(&api, &options.cluster.namespace).await;
        print(report(&findings))?;
        Ok(if findings.iter().all(Result::is_ok) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    })
}

async fn examine(api: &Api, namespace: &str) -> Vec<Finding> {
    let registrations = match registrations::read(api).await {
        Ok(registrations) => registrations,
        Err(problem) => return vec![Err(problem)],
    };
    let mut findings = registrations::check_presence(&registrations);
    findings.extend(rivals::check(api).await.map(Err));
    let installation = match read_installation(api, namespace).await {
        Ok(installation) => installation,
        Err(problem) => return findings.into_iter().chain([Err(problem)]).collect(),
    };
    findings.push(Ok(format!("ConfigMap {namespace}/trellis holds a valid configuration")));
    findings.extend(registrations::check_coverage(&installation, &registrations));
    // Otherwise the API server would not ask Trellis, which the dry run could only repeat.
    if !findings
        .iter()
        .any(|finding| finding.as_ref().is_err_and(|problem| problem.fault == Fault::Unregistered))
    {
        findings.push(probe::dry_run(&installation, &registrations).await);
    }
    findings.extend(permissions::check(&installation, &registrations).await);
    findings
}

async fn read_installation<'a>(api: &'a Api, namespace: &'a str) -> Result<Installation<'a>, Problem> {
    let config = installed::config(api, namespace).await.map_err(|fault| match fault {
        installed::Fault::Unread(cause) => unchecked("the configuration", cause),
        installed::Fault::Missing(found) => {
            let fix =
                format!("pass the namespace that Trellis is installed in with --namespace, or {UPGRADE}");
            Fault::Misconfigured.found(found, fix)
        }
        installed::Fault::Invalid(found) => Fault::Misconfigured
            .found(found, "correct the Helm value `config`; Trellis does not start with this one"),
    })?;
    let catalog = config.catalog();
    let served = Served::discover(api, &catalog.api_versions()).await.map_err(|error| {
        let fix = "look for an API that is not available with `kubectl get apiservices`";
        Fault::Failing.found(format!("the cluster does not say which APIs it serves: {error}"), fix)
    })?;
    Ok(Installation { api, namespace, catalog, served })
}

fn report(findings: &[Finding]) -> String {
    let lines = findings.iter().map(|finding| match finding {
        Ok(fine) => format!("ok    {}\n", printable(fine)),
        Err(Problem { fault, found, fix }) => {
            format!("FAIL  {}: {}\n      Fix: {}\n", fault.word(), printable(found), printable(fix))
        }
    });
    lines.collect()
}
