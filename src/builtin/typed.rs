//! The policy of a built-in kind: how its typed defaults and rules are run.

use std::{
    collections::{BTreeSet, HashSet},
    marker::PhantomData,
    sync::Arc,
};

use json_patch::PatchOperation;
use serde_json::Value;

use crate::{
    base::{Cause, Object, Verdict, Violation, only_new},
    builtin::Settings,
    model::{Answer, Inputs, Policy, ReviewInput},
    schema::{
        At, Patch, Report, Scope, Slot,
        decode::{decode, decode_leniently, unknown_fields},
        shape::Shaped,
    },
};

/// What a default or a rule may know beyond the object.
pub struct Circumstances<'a> {
    pub settings: &'a Settings,
    /// The name of the Gardener Project that owns the object's namespace, where it is known.
    pub project: Option<&'a str>,
    /// The API server did not say which Project that is.
    is_project_unread: bool,
    /// Varies the name that `generateName` gets.
    pub name_entropy: &'a str,
    /// Who creates the object, where that is known.
    pub creator: Option<&'a str>,
    pub inputs: &'a Inputs,
    /// The cluster has a CloudProfile, so a Shoot is held against its own.
    pub has_profiles: bool,
}

/// The defaults and rules of one kind.
pub trait TypedRules: Shaped + 'static {
    /// Each runs only if the ones before it found nothing new.
    const STAGES: &'static [fn(&Case<Self>)];

    /// Looks up `Circumstances::project`, for a kind that needs it.
    fn project<'a>(_input: &ReviewInput<'a>, _settings: &Settings, _is_validating: bool) -> Answer<'a> {
        Answer::Absent
    }

    /// Looks up `Circumstances::has_profiles`.
    fn has_profiles(_input: &ReviewInput) -> bool {
        false
    }

    /// Trellis's own defaults, and what it carries over from the stored object. They come first.
    fn complete(_object: &mut Slot<Self>, _old: Option<At<Self>>, _circumstances: &Circumstances) {}

    /// Gardener's defaults. The stored object gets them too, before the two are compared.
    fn defaults(_object: &mut Slot<Self>) {}

    /// The defaults of Gardener's admission plugins. They come last, and must leave alone what a stored object
    /// has never had.
    fn late_defaults(_object: &mut Slot<Self>, _old: Option<At<Self>>, _circumstances: &Circumstances) {}

    /// Rules that are reported together with whichever stage fails, unless that is the first.
    fn beside_stages(_case: &Case<Self>) {}

    /// Trellis's own rules, about homes and hosts. They always run.
    fn invariants(_case: &Case<Self>) {}

    fn warnings(_case: &Case<Self>) -> Vec<String> {
        Vec::new()
    }
}

/// What a rule sees. Both objects are defaulted.
pub struct Case<'a, T> {
    pub new: At<'a, T>,
    pub old: Option<At<'a, T>>,
    pub circumstances: &'a Circumstances<'a>,
}

pub fn policy<T: TypedRules>(settings: &Arc<Settings>) -> Box<dyn Policy> {
    Box::new(TypedPolicy::<T> { settings: settings.clone(), rules: PhantomData })
}

struct TypedPolicy<T> {
    settings: Arc<Settings>,
    rules: PhantomData<fn() -> T>,
}

impl<T: TypedRules> TypedPolicy<T> {
    /// `None` while an input has not been fetched, since any work would be thrown away.
    fn circumstances<'a>(
        &'a self,
        input: &ReviewInput<'a>,
        is_validating: bool,
    ) -> Option<Circumstances<'a>> {
        let has_profiles = T::has_profiles(input);
        let project = T::project(input, &self.settings, is_validating);
        // A read that has failed counts as answered.
        (!input.inputs.is_incomplete()).then(|| Circumstances {
            settings: &self.settings,
            project: project.found().map(Object::name),
            is_project_unread: project == Answer::NotFetched,
            name_entropy: input.name_entropy,
            creator: input.creator,
            inputs: input.inputs,
            has_profiles,
        })
    }

    /// Reads the object once. With `notes_defaults` false, the patch stays empty.
    fn review(
        &self,
        input: &ReviewInput,
        notes_defaults: bool,
    ) -> (Verdict, Result<Vec<PatchOperation>, Violation>) {
        let Some(circumstances) = self.circumstances(input, true) else {
            return (Verdict::default(), Ok(Vec::new()));
        };
        let mut patch = Patch::new::<T>(notes_defaults);
        match read::<T>(input, &circumstances, &mut patch) {
            Ok(_) if input.inputs.is_incomplete() => (Verdict::default(), Ok(Vec::new())),
            Ok(defaulted) => (verdict(&defaulted, &circumstances, input.is_audit), Ok(patch.finish())),
            Err(violations) => {
                let first = violations.first().cloned();
                (Verdict { violations, warnings: Vec::new() }, first.map_or(Ok(Vec::new()), Err))
            }
        }
    }
}

impl<T: TypedRules> Policy for TypedPolicy<T> {
    fn add_defaults(
        &self,
        input: &ReviewInput,
        operations: &mut Vec<PatchOperation>,
    ) -> Result<(), Violation> {
        let Some(circumstances) = self.circumstances(input, false) else { return Ok(()) };
        let mut patch = Patch::new::<T>(true);
        read::<T>(input, &circumstances, &mut patch).map_err(|mut faults| faults.swap_remove(0))?;
        operations.append(&mut patch.finish());
        Ok(())
    }

    fn validate(&self, input: &ReviewInput) -> Verdict {
        self.review(input, false).0
    }

    fn validate_noting_defaults(
        &self,
        input: &ReviewInput,
    ) -> (Verdict, Result<Vec<PatchOperation>, Violation>) {
        self.review(input, true)
    }

    fn schema(&self) -> Option<Value> {
        Some(crate::schema::openapi(T::SHAPE))
    }

    fn unknown_fields(&self, object: &Value) -> Vec<Violation> {
        unknown_fields(object, T::SHAPE)
    }
}

struct Defaulted<T> {
    new: T,
    old: Option<T>,
    /// Fields of the stored object that could not be read. Changing them mends it.
    unreadable: BTreeSet<String>,
}

fn read<T: TypedRules>(
    input: &ReviewInput,
    circumstances: &Circumstances,
    patch: &mut Patch,
) -> Result<Defaulted<T>, Vec<Violation>> {
    let bind =
        |faults: Vec<Violation>| faults.into_iter().map(Violation::always_enforced).collect::<Vec<_>>();
    if circumstances.is_project_unread {
        let message = "the Project of this namespace cannot be read: try again";
        return Err(bind(vec![Violation::new("metadata.namespace", Cause::Forbidden, message)]));
    }
    let mut new = decode::<T>("", input.object.text()).map_err(bind)?;
    let (mut old, unreadable) = input.old.map(|old| decode_leniently::<T>(old.text())).unzip();
    if let Some(old) = &mut old {
        T::defaults(&mut Slot::root(old, &mut Patch::new::<T>(false)));
    }
    let unused = Report::default();
    let stored = old.as_ref().map(|old| Scope::new("", old, &unused));
    let mut slot = Slot::root(&mut new, patch);
    T::complete(&mut slot, stored.as_ref().map(Scope::root), circumstances);
    T::defaults(&mut slot);
    T::late_defaults(&mut slot, stored.as_ref().map(Scope::root), circumstances);
    Ok(Defaulted {
        new,
        old,
        unreadable: unreadable.into_iter().flatten().map(|fault| fault.field).collect(),
    })
}

fn verdict<T: TypedRules>(
    Defaulted { new, old, unreadable }: &Defaulted<T>,
    circumstances: &Circumstances,
    is_audit: bool,
) -> Verdict {
    let report = Report::default();
    let (new, old) = (Scope::new("", new, &report), old.as_ref().map(|old| Scope::new("", old, &report)));
    let (new, old) = (new.root(), old.as_ref().map(Scope::root));
    let run = |rules: fn(&Case<T>)| {
        let findings = |new, old| {
            rules(&Case { new, old, circumstances });
            report.take()
        };
        // An unreadable value has to change. It excuses nothing, and only what is wrong with its successor counts.
        let is_mended = |violation: &Violation| unreadable.contains(&violation.field);
        let stored = || {
            let mut found = old.filter(|_| !is_audit).map(|stored| findings(stored, old)).unwrap_or_default();
            found.retain(|violation| !is_mended(violation));
            found
        };
        let mut found = only_new(findings(new, old), stored);
        if found.iter().any(is_mended) {
            let lasting: HashSet<_> = findings(new, Some(new)).into_iter().collect();
            found.retain(|violation| !is_mended(violation) || lasting.contains(violation));
        }
        found
    };
    let mut stages = T::STAGES.iter().map(|stage| run(*stage));
    let mut violations = stages.next().unwrap_or_default();
    if violations.is_empty() {
        violations = stages.find(|found| !found.is_empty()).unwrap_or_default();
        let fields: HashSet<_> = violations.iter().map(|one| (one.field.clone(), one.cause)).collect();
        let mut more = run(T::beside_stages);
        more.retain(|one| !fields.contains(&(one.field.clone(), one.cause)));
        violations.extend(more);
    }
    for invariant in run(T::invariants) {
        // Where Gardener refuses the same field, its words stand.
        match violations.iter_mut().find(|violation| violation.field == invariant.field) {
            Some(violation) => violation.always_enforced |= invariant.always_enforced,
            None => violations.push(invariant),
        }
    }
    Verdict { violations, warnings: T::warnings(&Case { new, old, circumstances }) }
}
