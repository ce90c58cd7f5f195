//! Filling in defaults: the typed object is changed, and the same change is noted as a JSON patch.

use std::borrow::{Borrow, BorrowMut};

use json_patch::{AddOperation, PatchOperation};
use serde_json::Value;

use super::{
    At, IntOrString, List, Opaque, Report, Scope, Text,
    path::{Path, Step},
    shape::{self, Shape, Shaped},
};
use crate::base::{Duration, Quantity};

/// The operations so far. Validation needs none, and then nothing is noted.
pub struct Patch {
    root: &'static Shape,
    operations: Option<Vec<PatchOperation>>,
}

/// An operation that added an object. What is filled in below it joins that operation.
#[derive(Clone, Copy)]
struct Added {
    operation: u32,
    depth: u8,
}

impl Patch {
    pub fn new<T: Shaped>(noted: bool) -> Self {
        Self { root: T::SHAPE, operations: noted.then(Vec::new) }
    }

    pub fn finish(self) -> Vec<PatchOperation> {
        self.operations.unwrap_or_default()
    }

    #[inline]
    fn add(&mut self, path: Path, within: Option<Added>, value: impl FnOnce() -> Value) -> Option<Added> {
        self.operations.is_some().then(|| self.note(path, within, value()))?
    }

    #[inline(never)]
    fn add_empty(&mut self, path: Path, within: Option<Added>, is_list: bool) -> Option<Added> {
        self.add(
            path,
            within,
            || if is_list { Value::Array(Vec::new()) } else { serde_json::Map::new().into() },
        )
    }

    fn note(&mut self, path: Path, within: Option<Added>, value: Value) -> Option<Added> {
        let operations = self.operations.as_mut()?;
        let Some(added) = within else {
            let (operation, depth) = (operations.len(), path.steps(self.root).count());
            operations.push(PatchOperation::Add(AddOperation { path: path.pointer(self.root), value }));
            return Some(Added { operation: operation.try_into().ok()?, depth: depth.try_into().ok()? });
        };
        let PatchOperation::Add(operation) = operations.get_mut(added.operation as usize)? else {
            return None;
        };
        let mut target = &mut operation.value;
        for step in path.steps(self.root).skip(added.depth.into()) {
            target = match (step, target) {
                (Step::Field(name), Value::Object(fields)) => fields.entry(name).or_insert(Value::Null),
                (Step::Index(index), Value::Array(items)) => {
                    items.resize(items.len().max(index + 1), Value::Null);
                    items.get_mut(index)?
                }
                _ => return None,
            };
        }
        *target = value;
        within
    }
}

enum Held<'a, T: Shaped> {
    Field(&'a mut Option<T::Stored>),
    Present(&'a mut T),
}

/// A place that can take a default. Stepping into an absent object creates it.
pub struct Slot<'a, T: Shaped> {
    held: Held<'a, T>,
    path: Path,
    added: Option<Added>,
    patch: &'a mut Patch,
}

impl<'a, T: Shaped> Slot<'a, T> {
    pub fn root(object: &'a mut T, patch: &'a mut Patch) -> Self {
        Self { held: Held::Present(object), path: Path::root::<T>(), added: None, patch }
    }

    pub fn get(&self) -> Option<&T> {
        match &self.held {
            Held::Field(field) => field.as_ref().map(Borrow::borrow),
            Held::Present(value) => Some(value),
        }
    }

    /// The caller wants the patch. Otherwise a default that no rule reads can be skipped.
    pub fn is_noted(&self) -> bool {
        self.patch.operations.is_some()
    }

    /// Looks into the value without creating anything.
    pub fn read<R>(&self, look: impl FnOnce(At<T>) -> R) -> R {
        let unused = Report::default();
        let scope = Scope::of("", self.get(), &unused);
        look(scope.root())
    }

    pub fn if_set(self) -> Option<Self> {
        self.get().is_some().then_some(self)
    }

    pub fn if_absent(self) -> Option<Self> {
        self.get().is_none().then_some(self)
    }

    /// Makes the object or list if it is absent.
    #[inline(always)]
    fn open(&mut self) -> (&mut T, Option<Added>, &mut Patch) {
        let value = match &mut self.held {
            Held::Present(value) => &mut **value,
            Held::Field(Some(value)) => (*value).borrow_mut(),
            Held::Field(field) => {
                let is_list = matches!(T::SHAPE, Shape::List(_));
                self.added = self.patch.add_empty(self.path, self.added, is_list);
                shape::make::<T>(field)
            }
        };
        (value, self.added, self.patch)
    }

    #[inline(always)]
    pub fn child<C: Shaped>(
        &mut self,
        index: usize,
        field: fn(&mut T) -> &mut Option<C::Stored>,
    ) -> Slot<'_, C> {
        let path = self.path.then::<T>(index);
        let (object, added, patch) = self.open();
        Slot { held: Held::Field(field(object)), path, added, patch }
    }

    /// Sets the value, whatever was there.
    pub fn overwrite(&mut self, value: impl Literal<T>) {
        self.patch.add(self.path, self.added, || value.json());
        match &mut self.held {
            Held::Field(field) => **field = Some(value.typed().into()),
            Held::Present(present) => **present = value.typed(),
        }
    }

    /// Sets the value if there is none.
    #[inline(never)]
    pub fn fill(&mut self, value: impl Literal<T>) {
        if self.get().is_none() {
            self.overwrite(value);
        }
    }
}

impl Slot<'_, Text> {
    pub fn is(&self, text: &str) -> bool {
        self.get().map_or("", Text::as_str) == text
    }
}

impl<T: Shaped> Slot<'_, List<T>> {
    pub fn for_each(&mut self, mut visit: impl FnMut(Slot<'_, T>)) {
        if self.get().is_none() {
            return;
        }
        let path = self.path;
        let (list, added, patch) = self.open();
        for (index, item) in list.0.iter_mut().enumerate() {
            visit(Slot { held: Held::Present(item), path: path.then::<List<T>>(index), added, patch });
        }
    }

    /// Appends an empty object.
    pub fn push(&mut self, fill: impl FnOnce(Slot<'_, T>)) {
        let path = self.path;
        let (list, added, patch) = self.open();
        let path = path.then::<List<T>>(list.0.len());
        let added = patch.add_empty(path, added, false);
        fill(Slot { held: Held::Present(list.0.push_mut(T::default())), path, added, patch });
    }
}

/// A default as the source code writes it.
pub trait Literal<T> {
    fn typed(&self) -> T;
    fn json(&self) -> Value;
}

macro_rules! literals {
    ($($literal:ty => $type:ty: $typed:expr,)*) => {$(
        impl Literal<$type> for $literal {
            fn typed(&self) -> $type {
                $typed(*self)
            }

            fn json(&self) -> Value {
                Value::from(*self)
            }
        }
    )*};
}

literals! {
    bool => bool: bool::from,
    i32 => i32: i32::from,
    i32 => i64: i64::from,
    i32 => f64: f64::from,
    f64 => f64: f64::from,
    i32 => IntOrString: IntOrString::Int,
    &str => Text: Text::from,
    &str => Quantity: |text| Quantity::parse(text).unwrap_or_default(),
    &str => Duration: |text| Duration::parse(text).unwrap_or_default(),
    &[&str] => List<Text>: |texts: &[&str]| List(texts.iter().map(|&text| text.into()).collect()),
}

impl Literal<Opaque> for &Value {
    fn typed(&self) -> Opaque {
        Opaque::of(self)
    }

    fn json(&self) -> Value {
        (*self).clone()
    }
}
