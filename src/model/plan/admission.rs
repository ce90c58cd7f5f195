//! Which companions admission writes, marked as pending, before the parent is stored.
//!
//! Every companion is decided on before the first is written, so that a refusal changes nothing.

use serde_json::Value;

use crate::{
    base::{NAMESPACE, Object, ObjectRef, Violation, message_error},
    model::{
        Action, Companion, Context, DefinitionProblem, Desired, Inputs, Parent, Step, WritePhase,
        claim::{self, Holder},
        marks,
    },
};

/// Who asks for what.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub requester: &'a str,
    /// On an update, what belonged with the stored parent. On a create, the caller has made sure that no
    /// parent of this name is stored.
    pub before: Option<&'a Desired>,
    /// The companions that an earlier plan for this request has dealt with.
    pub handled: &'a [ObjectRef],
}

#[derive(Debug, Default)]
pub struct AdmissionPlan {
    /// Every companion that was decided on.
    pub handled: Vec<ObjectRef>,
    /// The steps of one wave may run side by side, and each wave needs the one before.
    pub waves: Vec<Vec<Step>>,
    /// What a dry run says about each companion that is missing, the ones that wait for storage included.
    pub preview: Vec<String>,
    pub warnings: Vec<String>,
}

message_error! {
    /// A required companion's name cannot be had.
    NameConflict
}

/// The definitions that fail now and refuse the parent. A failure that the stored parent had too does not.
pub fn new_failures(desired: &Desired, before: Option<&Desired>) -> Vec<Violation> {
    let failed_before =
        |name: &str| before.is_some_and(|old| old.failed.iter().any(|old| old.definition == name));
    desired
        .refusals()
        .filter(|failure| !failed_before(&failure.definition))
        .map(DefinitionProblem::violation)
        .collect()
}

/// Whether an update calls for a plan at all. Most add nothing, which shows without reading the cluster.
pub fn adds_anything(desired: &Desired, before: &Desired) -> bool {
    desired.refusals().next().is_some()
        || desired.companions.iter().any(|companion| !before.gives(&companion.id))
}

enum Decision {
    Write(Action),
    Leave,
    Warn(String),
    Refuse(String),
}

pub fn plan(
    parent: &Parent,
    desired: &Desired,
    request: Request,
    context: &Context,
) -> Result<AdmissionPlan, NameConflict> {
    // No companion may refuse an update that takes a grant away. Otherwise whoever loses the grant could
    // prevent that, by taking a name or by filling a quota.
    let revokes = request.before.is_some_and(|before| desired.revokes(before));
    let is_new = |companion: &&Companion| {
        !request.before.is_some_and(|before| before.gives(&companion.id))
            && !request.handled.contains(&companion.id)
    };
    let (mut plan, mut steps) = (AdmissionPlan::default(), Vec::new());
    for companion in desired.companions.iter().filter(is_new) {
        let (id, is_required) = (&companion.id, companion.required && !revokes);
        plan.handled.push(id.clone());
        let found = context.inputs.peek(id).found();
        match decide(parent, companion, found, request, context) {
            Decision::Leave => {}
            Decision::Refuse(problem) if is_required => return Err(problem.into()),
            Decision::Refuse(problem) | Decision::Warn(problem) => plan.warnings.push(problem),
            Decision::Write(_) if !companion.before_storage => {
                plan.preview.push(format!("would create {id} once the parent is stored"));
            }
            Decision::Write(action) => {
                plan.preview.push(format!("would create {id}"));
                let object = marks::pending(companion, parent, found, request.requester, context.inputs.now);
                steps.push((
                    companion.phase,
                    Step { is_required, ..Step::for_companion(action, companion, found, object) },
                ));
            }
        }
    }
    for phase in [WritePhase::Claim, WritePhase::Fill, WritePhase::Refer] {
        let wave: Vec<_> = steps.extract_if(.., |(its, _)| *its == phase).map(|(_, step)| step).collect();
        plan.waves.extend((!wave.is_empty()).then_some(wave));
    }
    Ok(plan)
}

fn decide(
    parent: &Parent,
    companion: &Companion,
    found: Option<&Value>,
    request: Request,
    context: &Context,
) -> Decision {
    let (id, name, is_update) = (&companion.id, || companion.describe(), request.before.is_some());
    if is_update && lacks_home(parent, id, context.inputs) {
        return Decision::Warn(format!("{id} waits until its Namespace is in place"));
    } else if claim::is_protected(id, context.own_namespace) {
        return Decision::Refuse(format!("{} {}. Choose another name", name(), claim::PROTECTED));
    }
    let Some(found) = found else { return Decision::Write(Action::Create) };
    if found.is_deleting() {
        return Decision::Refuse(format!("{} is still being deleted. Try again shortly", name()));
    }
    let if_trusted =
        |decision, why: &str, advice: String| match is_update || context.inputs.is_trusted() == Some(true) {
            true => decision,
            false => Decision::Refuse(format!("{} {why}. {}{advice}", name(), claim::ONLY_TRUSTED)),
        };
    let take_over = match found.annotation(marks::PARENT_UID) == parent.object.uid() {
        // The API server has asked a second time about the same request.
        true => Decision::Leave,
        false => Decision::Write(Action::TakeOver),
    };
    match claim::holder(parent, companion, found, context.inputs) {
        Holder::Parent if !marks::is_pending(found) => if_trusted(
            Decision::Leave,
            "is left from an earlier parent of this name, and may hold its data",
            String::new(),
        ),
        Holder::Parent if found.annotation(marks::PENDING_BY) == Some(request.requester) => take_over,
        Holder::Parent => {
            if_trusted(take_over, "is pending for another user's request for this name", String::new())
        }
        Holder::Adoptable { needs_trust: true } => {
            let why = match found.annotation(marks::KEPT_FROM) {
                Some(_) => "was kept from an earlier parent, and may hold its data",
                None => "exists, and would be adopted",
            };
            if_trusted(Decision::Leave, why, format!(". {}", claim::how_to_give(parent, id)))
        }
        Holder::Adoptable { needs_trust: false } => Decision::Leave,
        // A refusal would let a tenant's object keep an operator from changing the parent.
        Holder::Clash(why) => Decision::Warn(format!("{} {why}", name())),
        // The text already says how the parent can be given this Namespace.
        Holder::Other(why) if id.is_namespace() && marks::parent_of(found).is_none() => {
            Decision::Refuse(format!("{} {why}", name()))
        }
        Holder::Other(why) => Decision::Refuse(format!("{} {why}. Choose another name", name())),
    }
}

/// The object would go into a home that is missing or is another's.
fn lacks_home(parent: &Parent, id: &ObjectRef, inputs: &Inputs) -> bool {
    parent.home_namespace().filter(|home| id.namespace.as_deref() == Some(home)).is_some_and(|home| {
        let found = inputs.peek(&NAMESPACE.named(None, home)).found();
        !found.is_some_and(|found| parent.has_marked(found) && !found.is_deleting())
    })
}
