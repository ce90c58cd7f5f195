//! What admission waits for, besides a parent's own writes: a new Namespace's companions, and the authorizer.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    answer::Refusal,
    provision::{ATTEMPTS, Stop},
};
use crate::{
    base::{NAMESPACES, Object, ObjectRef},
    cluster::ApiError,
    model::{
        Action, Desired, Parent, ParentKey, ParentKind, Step, marks,
        plan::{
            in_force,
            repair::{self, Situation, Verified},
        },
    },
    runtime::{
        executor,
        resolver::{CONCURRENCY, Freshness, Resolver},
    },
};

/// Each rank of companions takes a round, and an object that has to be adopted takes two.
const ROUNDS: usize = 64;
/// Another authorizer may deny what a binding allows, so the wait for one ends.
const LONGEST_WAIT_FOR_GRANTS: Duration = Duration::from_secs(2);

/// Writes the missing companions of a stored Namespace, and opens its gate. Returns warnings.
pub(super) async fn namespace(
    base: &Resolver<'_>,
    kind: &ParentKind,
    namespace: &Value,
) -> Result<Vec<String>, Refusal> {
    let (mut reread, mut attempt) = (None, 0);
    loop {
        attempt += 1;
        let mut resolver = base.anew(Freshness::CachedSources);
        match write_missing(&mut resolver, kind, reread.as_ref().unwrap_or(namespace), attempt == 1).await {
            Ok(warnings) => return Ok(warnings),
            // The leader, or another replica, is at the same work.
            Err(Stop::Retry(..)) if attempt < 2 * ATTEMPTS => {
                sleep(Duration::from_millis(5) * (attempt - 1)).await
            }
            Err(Stop::Refuse(refusal) | Stop::Retry(_, refusal)) => return Err(refusal),
        }
        reread = read(base, namespace.name()).await?;
        let is_done = |now: &Value| {
            namespace.label(marks::PREPARING).is_some() && now.label(marks::PREPARING).is_none()
        };
        if reread.as_ref().is_none_or(is_done) {
            return Ok(Vec::new());
        }
    }
}

/// `None` also if it is being deleted, since nothing can be created in it then.
pub(super) async fn read(resolver: &Resolver<'_>, name: &str) -> Result<Option<Value>, Refusal> {
    let found = resolver.api.get(&NAMESPACES, None, name).await;
    Ok(found
        .map_err(|error| Refusal::failed(format!("cannot read Namespace {name}"), &error))?
        .filter(|found| !found.is_deleting()))
}

fn stop(what: String, error: ApiError) -> Stop {
    let refusal = Refusal::failed(what, &error);
    if error.is_conflict() { Stop::Retry(error, refusal) } else { Stop::Refuse(refusal) }
}

async fn write_missing(
    resolver: &mut Resolver<'_>,
    kind: &ParentKind,
    object: &Value,
    is_likely_empty: bool,
) -> Result<Vec<String>, Stop> {
    let (key, desired) =
        (ParentKey::of(kind, object), resolver.resolve(|context| kind.derive(object, context)).await?);
    let unready = |why: &str| format!("Namespace {} is not ready: {why}", object.name());
    match desired.refusals().next() {
        Some(failure) if failure.is_transient => {
            return Err(Refusal::unavailable(&unready(&failure.message)).into());
        }
        Some(failure) => return Err(Refusal::forbidden(unready(&failure.message)).into()),
        None => {}
    }
    let parent = Parent::new(kind, &key, object, &desired);
    resolver.presume_absent(desired.ids().into_iter().filter(|id| is_likely_empty && parent.contains(id)));
    resolver.read_companions(&desired).await?;
    let (mut verified, mut given_up) = (Verified::default(), Vec::new());
    let mut warnings: Vec<_> = desired.waiting.iter().map(|problem| problem.message.clone()).collect();
    for _ in 0..ROUNDS {
        let context = resolver.context();
        let situation = Situation {
            parent,
            desired: &desired,
            marked: &[],
            context,
            grace: Duration::MAX,
            verified: &verified,
            lost: &[],
        };
        let plan = repair::plan(&situation);
        if let Some(problem) = plan.required_problems.first() {
            return Err(Refusal::forbidden(unready(problem)).into());
        }
        let unwritten = plan.steps.iter().find(|step| step.is_required).map(|step| step.id.clone());
        let mut wave = next_wave(plan.steps, &desired, &given_up);
        if wave.is_empty() {
            wave = next_wave(in_force::activations(&parent, &desired, &resolver.inputs), &desired, &given_up);
        }
        if wave.is_empty() {
            if let Some(id) = unwritten {
                let why = format!("{id} waits for what it comes after: {}", warnings.join(". "));
                return Err(Refusal::forbidden(unready(&why)).into());
            }
            let Some(patch) = plan.parent_patch else { return Ok(warnings) };
            let opened = resolver.api.merge(&NAMESPACES, object, patch).await;
            return opened.map(|_| warnings).map_err(|error| stop(format!("cannot update {key}"), error));
        }
        let mut calls = Vec::new();
        wave.iter().for_each(|step| calls.push(executor::run(&resolver.api, &resolver.served, step)));
        let results: Vec<_> = stream::iter(calls).buffered(CONCURRENCY).collect().await;
        for (step, result) in wave.into_iter().zip(results) {
            match result {
                Ok(outcome) => {
                    // The API server may have spelt it otherwise, which another write would not change.
                    let is_whole = matches!(step.action, Action::Create | Action::Update | Action::Repair);
                    let companion = desired
                        .companions
                        .iter()
                        .find(|companion| companion.id == step.id)
                        .filter(|_| is_whole || step.action == Action::Activate);
                    if let Some((written, companion)) = outcome.object.as_ref().zip(companion) {
                        verified.insert(written, &marks::confirmed(companion, kind, object));
                    }
                    resolver.inputs.answer(step.id, outcome.object);
                }
                Err(error) if step.is_required || error.is_conflict() => {
                    return Err(stop(unready(&step.failed()), error));
                }
                Err(error) => {
                    warnings.push(format!("{}: {error}; Trellis keeps trying", step.failed()));
                    given_up.push(step.id);
                }
            }
        }
    }
    Err(Refusal::unavailable(&unready("its companions keep changing")).into())
}

/// The steps that wait for no other.
fn next_wave(mut steps: Vec<Step>, desired: &Desired, given_up: &[ObjectRef]) -> Vec<Step> {
    let ranks: BTreeMap<_, _> =
        desired.companions.iter().map(|companion| (&companion.id, companion.rank)).collect();
    steps.retain(|step| step.requires.is_empty() && !given_up.contains(&step.id));
    let lowest = steps.iter().map(|step| ranks.get(&step.id)).min();
    steps.retain(|step| Some(ranks.get(&step.id)) == lowest);
    steps
}

/// The authorizer learns of a binding by a watch, a moment after it is stored. Returns a warning for each of the
/// bindings among `written` that it does not seem to know in time.
pub(super) async fn await_grants(base: &Resolver<'_>, written: &[&Value]) -> Vec<String> {
    let (mut resolver, mut warnings) = (base.anew(Freshness::Live), Vec::new());
    let give_up = Instant::now() + LONGEST_WAIT_FOR_GRANTS;
    for binding in written.iter().filter(|found| ObjectRef::of(found).kind.is_binding()) {
        let Ok(Some(question)) = resolver.resolve(|context| in_force::probe(binding, context.inputs)).await
        else {
            continue;
        };
        while !resolver.api.is_allowed(question.clone()).await.unwrap_or(false) {
            if Instant::now() > give_up {
                warnings.push(format!("{} is stored, but may not be in force yet", ObjectRef::of(binding)));
                break;
            }
            sleep(Duration::from_millis(5)).await;
        }
    }
    warnings
}
