//! How any kind's defaults and rules are run.

use std::collections::{BTreeSet, HashMap, HashSet};

use json_patch::PatchOperation;

use super::Subject;
use crate::{
    rules::{
        At, MAX_VIOLATIONS, Patch, Report, Scope, Slot,
        decode::{decode, decode_leniently},
        shape::Shaped,
    },
    verdict::{Cause, Verdict, Violation},
};

/// The defaults and rules of one kind.
pub trait Parent: Shaped + 'static {
    /// Each runs only if the ones before it found nothing new.
    const STAGES: &'static [fn(&Case<Self>)];

    /// Trellis's own defaults, and what it carries over from the stored object. They come first.
    fn complete(_object: &mut Slot<Self>, _old: Option<At<Self>>, _subject: &Subject) {}

    /// Gardener's defaults. The stored object gets them too, before the two are compared.
    fn defaults(_object: &mut Slot<Self>) {}

    /// Trellis's own rules, about homes and hosts. They always run.
    fn guards(_case: &Case<Self>) {}

    fn warnings(_object: At<Self>) -> Vec<String> {
        Vec::new()
    }
}

/// What a rule sees. Both objects are defaulted.
pub struct Case<'a, T> {
    pub new: At<'a, T>,
    pub old: Option<At<'a, T>>,
    pub subject: &'a Subject<'a>,
}

/// A [`Parent`] without its type.
pub struct Rules {
    pub(super) defaults: fn(&Subject) -> Result<Vec<PatchOperation>, Violation>,
    pub(super) verdict: fn(&Subject) -> Verdict,
}

impl Rules {
    pub const fn of<T: Parent>() -> Self {
        Self { defaults: defaults::<T>, verdict: verdict::<T> }
    }
}

struct Defaulted<T> {
    new: T,
    old: Option<T>,
    /// Fields of the stored object that could not be read. Changing them mends it.
    unreadable: BTreeSet<String>,
}

fn read<T: Parent>(subject: &Subject, patch: &mut Patch) -> Result<Defaulted<T>, Vec<Violation>> {
    let bind = |faults: Vec<Violation>| faults.into_iter().map(Violation::binding).collect::<Vec<_>>();
    let mut new = decode::<T>("", subject.object).map_err(bind)?;
    let (mut old, unreadable) = subject.old.map(decode_leniently::<T>).unzip();
    if let Some(old) = &mut old {
        T::defaults(&mut Slot::root(old, &mut Patch::new::<T>(false)));
    }
    let unused = Report::default();
    let stored = old.as_ref().map(|old| Scope::new("", old, &unused));
    let mut slot = Slot::root(&mut new, patch);
    T::complete(&mut slot, stored.as_ref().map(Scope::root), subject);
    T::defaults(&mut slot);
    Ok(Defaulted {
        new,
        old,
        unreadable: unreadable.into_iter().flatten().map(|fault| fault.field).collect(),
    })
}

fn defaults<T: Parent>(subject: &Subject) -> Result<Vec<PatchOperation>, Violation> {
    let mut patch = Patch::new::<T>(true);
    read::<T>(subject, &mut patch).map_err(|mut faults| faults.swap_remove(0))?;
    Ok(patch.finish())
}

fn verdict<T: Parent>(subject: &Subject) -> Verdict {
    let Defaulted { new, old, unreadable } = match read::<T>(subject, &mut Patch::new::<T>(false)) {
        Ok(defaulted) => defaulted,
        Err(violations) => return Verdict { violations, warnings: Vec::new() },
    };
    let report = Report::default();
    let (new, old) = (Scope::new("", &new, &report), old.as_ref().map(|old| Scope::new("", old, &report)));
    let (new, old) = (new.root(), old.as_ref().map(Scope::root));
    let run = |rules: fn(&Case<T>)| {
        let findings = |new, old| {
            rules(&Case { new, old, subject });
            report.take()
        };
        // An unreadable value has to change. It excuses nothing, and only what is wrong with its successor counts.
        let is_mended = |violation: &Violation| unreadable.contains(&violation.field);
        let stored = || {
            let mut found = old.map(|stored| findings(stored, old)).unwrap_or_default();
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
    let mut violations =
        T::STAGES.iter().map(|stage| run(*stage)).find(|found| !found.is_empty()).unwrap_or_default();
    for guard in run(T::guards) {
        // Where Gardener refuses the same field, its words stand.
        match violations.iter_mut().find(|violation| violation.field == guard.field) {
            Some(violation) => violation.binding |= guard.binding,
            None => violations.push(guard),
        }
    }
    Verdict { violations, warnings: T::warnings(new) }
}

/// Leaves out what the stored object breaks already. Messages hold the offending value, so another
/// wrong value in the same place is new. An entry that only moved within its list is not.
pub(super) fn only_new(mut found: Vec<Violation>, stored: impl FnOnce() -> Vec<Violation>) -> Vec<Violation> {
    if found.len() >= MAX_VIOLATIONS {
        // What was cut off may be new, so nothing is forgiven.
        found.push(Violation::new("spec", Cause::TooMany, "there may be more violations: mend these first"));
        return found;
    }
    if found.is_empty() {
        return found;
    }
    let mut stored = stored();
    for spell in [str::to_owned, without_indices] {
        let identity =
            |violation: &Violation| (spell(&violation.field), violation.cause, spell(&violation.message));
        let mut unmatched = HashMap::<_, Vec<_>>::new();
        for violation in stored {
            unmatched.entry(identity(&violation)).or_default().push(violation);
        }
        found.retain(|violation| unmatched.get_mut(&identity(violation)).and_then(Vec::pop).is_none());
        stored = unmatched.into_values().flatten().collect();
    }
    found
}

fn without_indices(text: &str) -> String {
    let mut parts = text.split('[');
    let head = parts.next().into_iter();
    head.chain(parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit()))).collect()
}
