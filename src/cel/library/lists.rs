//! Lists, and lists as sets.

use std::cmp::Ordering;

use super::Function;
use crate::cel::{
    Datum, ExpressionError,
    budget::Budget,
    compare::{all, order, position, required_order},
    datum::{List, Outcome},
};

overloads! { budget;
    ".first" (List list) -> Optional { list.get(0) }
    ".last" (List list) -> Optional { list.iter().next_back() }
    ".indexOf" (List list, Dyn item) -> Int { position(list.iter(), item, budget)?.map_or(Datum::Int(-1), Datum::from) }
    ".lastIndexOf" (List list, Dyn item) -> Int {
        position(list.iter().rev(), item, budget)?.map_or(Datum::Int(-1), |from_end| (list.len() - 1 - from_end).into())
    }
    ".isSorted" (List list) -> Bool {
        all(list.iter().zip(list.iter().skip(1)), |(one, next)| Ok(required_order(&one, &next, budget)?.is_le()))?
    }
    ".min" (List list) -> Dyn { extreme(list, Ordering::Less, budget)? }
    ".max" (List list) -> Dyn { extreme(list, Ordering::Greater, budget)? }
    ".sum" (List list) -> Dyn { sum(list, budget)? }
    ".sort" (List list) -> List { sorted(list.iter().map(|item| (item.clone(), item)).collect(), budget)? }
    ".reverse" (List list) -> List { budget.spend(list.len())?; list.iter().rev().collect::<Datum>() }
    ".distinct" (List list) -> List {
        let mut seen = Vec::new();
        for item in list.iter() {
            seen.extend(position(seen.iter().cloned(), &item, budget)?.is_none().then_some(item));
        }
        Datum::from_iter(seen)
    }
    ".slice" (List list, Int start, Int end) -> List {
        let range = usize::try_from(*start).ok().zip(usize::try_from(*end).ok());
        let (start, end) = range.filter(|(start, end)| start <= end && *end <= list.len()).ok_or("the slice is out of range")?;
        budget.spend(end - start)?;
        (start..end).filter_map(|index| list.get(index)).collect::<Datum>()
    }
    ".flatten" (List list) -> List { Datum::from_iter(flattened(list, 1, budget)?) }
    ".flatten" (List list, Int depth) -> List {
        Datum::from_iter(flattened(list, u64::try_from(*depth).or(Err("the depth must not be negative"))?, budget)?)
    }
    "lists.range" (Int count) -> List { budget.spend(usize::try_from(*count).unwrap_or(0))?; (0..*count).collect::<Datum>() }

    "sets.contains" (List set, List subset) -> Bool { contains(set, subset, budget)? }
    "sets.equivalent" (List one, List other) -> Bool { contains(one, other, budget)? && contains(other, one, budget)? }
    "sets.intersects" (List one, List other) -> Bool {
        !all(one.iter(), |item| { budget.spend(1)?; Ok(position(other.iter(), &item, budget)?.is_none()) })?
    }
}

fn contains<'a>(set: &List<'a>, subset: &List<'a>, budget: &mut Budget) -> Result<bool, ExpressionError> {
    all(subset.iter(), |item| Ok(position(set.iter(), &item, budget)?.is_some()))
}

/// The first item to which no other stands in the order `beyond`.
pub(super) fn extreme<'a>(list: &List<'a>, beyond: Ordering, budget: &mut Budget) -> Outcome<'a> {
    let first = list.get(0).ok_or("an empty list has no least or greatest item")?;
    list.iter().try_fold(first, |best, item| {
        Ok(if required_order(&item, &best, budget)? == beyond { item } else { best })
    })
}

fn sum<'a>(list: &List<'a>, budget: &mut Budget) -> Outcome<'a> {
    let first = list.get(0).unwrap_or(Datum::Int(0));
    if !matches!(first, Datum::Int(_) | Datum::Uint(_) | Datum::Double(_) | Datum::Duration(_)) {
        return Err(first.mismatch("numbers or durations to sum"));
    }
    let add = Function::find("+", &[first.kind(), first.kind()])?;
    list.iter().skip(1).try_fold(first, |total, item| add.call(&[total, item], budget))
}

/// The second of each pair, in the order of the first. Those must all be of one type.
pub fn sorted<'a>(mut keyed: Vec<(Datum<'a>, Datum<'a>)>, budget: &mut Budget) -> Outcome<'a> {
    let rounds = keyed.len().max(2).ilog2() as usize;
    for (key, _) in &keyed {
        budget.spend_bytes((key.text_length() + 4).saturating_mul(rounds))?;
        required_order(key, key, budget)?;
        if let Some((first, _)) = keyed.first().filter(|(first, _)| first.kind() != key.kind()) {
            return Err(format!(
                "values of the types {} and {} cannot be sorted together",
                first.kind(),
                key.kind()
            )
            .into());
        }
    }
    keyed.sort_by(|(one, _), (other, _)| order(one, other).unwrap_or(Ordering::Equal));
    Ok(keyed.into_iter().map(|(_, item)| item).collect())
}

fn flattened<'a>(
    list: &List<'a>,
    depth: u64,
    budget: &mut Budget,
) -> Result<Vec<Datum<'a>>, ExpressionError> {
    budget.spend(1 + list.len())?;
    let mut items = Vec::new();
    for item in list.iter() {
        match item {
            Datum::List(inner) if depth > 0 => items.extend(flattened(&inner, depth - 1, budget)?),
            item => items.push(item),
        }
    }
    Ok(items)
}
