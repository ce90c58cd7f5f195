//! Operators and functions, with the answers of kube-apiserver 1.34.
//!
//! Each overload is declared once. Its types serve both the check when the configuration loads and the dispatch when
//! it runs. A call pays for the texts that it takes and gives. One that visits a list, or can take longer than its
//! texts are, pays for that itself before it does the work.

/// `"name" (Type argument, …) -> Type { body }`. The name of a method starts with a dot.
macro_rules! overloads {
    ($budget:ident; $($($name:literal)|+ ($($parameters:tt)*) -> $result:ident $body:block)*) => {
        #[allow(unused_variables, unused_braces, clippy::useless_conversion)]
        pub(super) static OVERLOADS: &[super::Overload] = &[$(overloads!(@one $budget [$($name),+] ($($parameters)*) $result $body)),*];
    };
    (@one $budget:ident [$($name:literal),+] ($($kind:ident $argument:ident),*) $result:ident $body:block) => {
        super::Overload {
            names: &[$($name),+],
            parameters: &[$(crate::cel::types::Type::$kind),*],
            result: crate::cel::types::Type::$result,
            run: |arguments, $budget| {
                let [$(overloads!(@pattern $kind $argument)),*] = arguments else { return Ok(None) };
                Ok(Some($body.into()))
            },
        }
    };
    (@pattern Dyn $argument:ident) => { $argument };
    (@pattern $kind:ident $argument:ident) => { crate::cel::Datum::$kind($argument) };
}

mod conversions;
mod format;
mod lists;
mod math;
mod named_formats;
mod network;
mod operators;
mod quantity;
mod strings;
mod time;
mod url;
mod versions;

pub use self::{lists::sorted, named_formats::NamedFormat, quantity::Amount, time::Moment, url::Url};
use super::{Datum, ExpressionError, budget::Budget, datum::Outcome, types::Type};
use crate::base::closest;

/// `None` if the arguments are of other types.
type Run = for<'a> fn(&[Datum<'a>], &mut Budget) -> Result<Option<Datum<'a>>, ExpressionError>;

struct Overload {
    names: &'static [&'static str],
    parameters: &'static [Type],
    result: Type,
    run: Run,
}

fn overloads() -> impl Iterator<Item = &'static Overload> {
    [
        operators::OVERLOADS,
        conversions::OVERLOADS,
        strings::OVERLOADS,
        format::OVERLOADS,
        lists::OVERLOADS,
        time::OVERLOADS,
        url::OVERLOADS,
        network::OVERLOADS,
        quantity::OVERLOADS,
        versions::OVERLOADS,
        named_formats::OVERLOADS,
        math::OVERLOADS,
    ]
    .into_iter()
    .flatten()
}

/// Every function's name. That of a method starts with a dot.
pub fn names() -> impl Iterator<Item = &'static str> {
    overloads().flat_map(|overload| overload.names).copied()
}

/// The overloads that one call may turn out to mean.
pub struct Function {
    name: String,
    candidates: Vec<&'static Overload>,
}

impl Function {
    pub fn exists(name: &str) -> bool {
        names().any(|known| known == name)
    }

    pub fn find(name: &str, arguments: &[Type]) -> Result<Self, ExpressionError> {
        let mut candidates: Vec<_> = overloads().filter(|overload| overload.names.contains(&name)).collect();
        let (is_method, name) = (name.starts_with('.'), name.trim_start_matches('.'));
        if candidates.is_empty() {
            let advice = match closest(name, names().map(|known| known.trim_start_matches('.'))) {
                Some(near) if near != name => format!(": did you mean `{near}`?"),
                Some(_) if is_method => format!(": write it as {name}(value)"),
                Some(_) => format!(": write it as value.{name}()"),
                None => String::new(),
            };
            return Err(format!("unknown function `{name}`{advice}").into());
        }
        let count = |parameters: usize| (parameters - usize::from(is_method)).to_string();
        let counts: std::collections::BTreeSet<_> =
            candidates.iter().map(|overload| count(overload.parameters.len())).collect();
        if !counts.contains(&count(arguments.len())) {
            let counts = Vec::from_iter(counts).join(" or ");
            return Err(format!(
                "the number of arguments of `{name}` is {counts}, not {}",
                count(arguments.len())
            )
            .into());
        }
        candidates.retain(|Overload { parameters, .. }| {
            parameters.len() == arguments.len()
                && parameters.iter().zip(arguments).all(|(wanted, given)| wanted.fits(*given))
        });
        let function = Self { name: name.into(), candidates };
        if function.candidates.is_empty() {
            Err(function.misfit(arguments.iter().copied()))
        } else {
            Ok(function)
        }
    }

    pub fn result(&self) -> Type {
        let results = self.candidates.iter().map(|overload| overload.result);
        results.reduce(|one, other| if one == other { one } else { Type::Dyn }).unwrap_or_default()
    }

    pub fn call<'a>(&self, arguments: &[Datum<'a>], budget: &mut Budget) -> Outcome<'a> {
        budget.spend_bytes(arguments.iter().map(Datum::text_length).sum())?;
        for overload in &self.candidates {
            if let Some(result) = (overload.run)(arguments, budget)? {
                return budget.spend_bytes(result.text_length()).map(|()| result);
            }
        }
        Err(self.misfit(arguments.iter().map(Datum::kind)))
    }

    fn misfit(&self, arguments: impl Iterator<Item = Type>) -> ExpressionError {
        let types: Vec<_> = arguments.map(|kind| kind.to_string()).collect();
        format!("`{}` does not apply to ({})", self.name, types.join(", ")).into()
    }
}

/// For `ok_or_else`. `wanted` continues "is not".
fn not_a(text: &str, wanted: &str) -> impl FnOnce() -> ExpressionError {
    move || format!("{} is not {wanted}", crate::base::Quoted(text)).into()
}
