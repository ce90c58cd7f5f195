//! Answers the questions that the model's pure functions put to their `Inputs`.
//!
//! A function is evaluated, what it asked for is fetched, and it is evaluated again, until it has asked for
//! nothing new. A read that fails is never "absent": it is an error, or for a source a failure of whatever reads it.

use std::{collections::BTreeSet, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::singletons::Singletons;
use crate::{
    base::{ApiKind, CRDS, Object, ObjectRef, Resource, VALIDATING},
    cluster::{Api, ApiError, Query, Served},
    model::{Access, Answer, Catalog, Context, Desired, Inputs, ParentKind, Question, Selection},
};

/// How many calls one parent has under way at once.
pub const CONCURRENCY: usize = 8;
/// How often one evaluation may have to wait for the API server.
const ROUNDS: usize = 5;

#[derive(Debug, thiserror::Error)]
#[error("cannot {attempt}: {error}")]
pub struct ReadError {
    /// Such as "read Namespace dev".
    pub attempt: String,
    pub error: ApiError,
}

impl ReadError {
    /// For `map_err`.
    pub fn of(id: &ObjectRef) -> impl FnOnce(ApiError) -> Self {
        move |error| Self { attempt: format!("read {id}"), error }
    }
}

/// What can answer in place of the API server.
pub trait Caches: Sync {
    /// `None` if they cannot tell. `Some(None)` if the object does not exist.
    fn object(&self, id: &ObjectRef) -> Option<Option<Arc<Value>>>;

    /// The answer to `Question::Indexed`.
    fn indexed(&self, kind: &ApiKind, value: &str) -> Vec<String>;

    /// `None` if they cannot tell.
    fn matching(&self, selection: &Selection) -> Option<Vec<Arc<Value>>>;

    /// Hears each question before it is answered, so that no later change of the answer is missed.
    fn note(&self, _question: &Question) {}
}

/// What is the same for every resolver of one process.
pub struct Installation {
    pub catalog: Catalog,
    pub own_namespace: String,
    pub singletons: Singletons,
}

impl Installation {
    pub fn new(catalog: Catalog, own_namespace: &str) -> Self {
        Self { singletons: Singletons::new(&catalog), catalog, own_namespace: own_namespace.into() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// An object may come from a cache, which lags.
    Cached,
    /// Only the catalog's sources and admission inputs may, and no companion.
    CachedSources,
    /// Nothing may, and a source that cannot be read is an error like any other.
    Live,
}

/// The inputs of one review or one pass, and the means to complete them.
pub struct Resolver<'a> {
    pub api: Api,
    pub served: Arc<Served>,
    pub inputs: Inputs,
    pub freshness: Freshness,
    /// No cache can show that it lacks an object that was made a moment ago, so selections are listed anew.
    pub lists_anew: bool,
    /// The `userInfo` that `Question::May` is about, as JSON.
    pub requester: Option<&'a str>,
    installation: &'a Installation,
    caches: &'a dyn Caches,
    /// The objects that came from a cache.
    presumed: Vec<ObjectRef>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        installation: &'a Installation,
        api: Api,
        served: Arc<Served>,
        caches: &'a dyn Caches,
    ) -> Self {
        let (inputs, freshness) = (Inputs::default(), Freshness::Cached);
        Self {
            api,
            served,
            inputs,
            freshness,
            lists_anew: false,
            requester: None,
            installation,
            caches,
            presumed: Vec::new(),
        }
    }

    /// One that has no answers yet.
    pub fn anew(&self, freshness: Freshness) -> Self {
        let blank = Self::new(self.installation, self.api.clone(), self.served.clone(), self.caches);
        Self { freshness, lists_anew: self.lists_anew, requester: self.requester, ..blank }
    }

    pub fn context(&self) -> Context<'_> {
        Context { own_namespace: &self.installation.own_namespace, apis: &*self.served, inputs: &self.inputs }
    }

    /// The result of `evaluate` once it has the answer to all that it asks.
    pub async fn resolve<T>(&mut self, evaluate: impl Fn(&Context) -> T) -> Result<T, ReadError> {
        for _ in 0..=ROUNDS {
            match self.evaluate_with_caches(&evaluate) {
                (result, open) if open.is_empty() => return Ok(result),
                (_, open) => Box::pin(self.fetch(open)).await?,
            }
        }
        Err(too_many_rounds())
    }

    /// Like `resolve`, but makes no call. What no cache has stays "not fetched".
    pub fn estimate<T>(&mut self, evaluate: impl Fn(&Context) -> T) -> T {
        self.evaluate_with_caches(&evaluate).0
    }

    /// Like `estimate`, but `None` if it has asked about a source that no cache has.
    pub fn estimate_with_sources<T>(&mut self, evaluate: impl Fn(&Context) -> T) -> Option<T> {
        let (result, open) = self.evaluate_with_caches(&evaluate);
        open.iter().all(|question| !self.is_about_source(question)).then_some(result)
    }

    /// What belongs with a parent. Afterwards the inputs also hold each companion's object, or its absence.
    pub async fn derive_and_read(&mut self, kind: &ParentKind, parent: &Value) -> Result<Desired, ReadError> {
        for _ in 0..=ROUNDS {
            let (desired, mut open) = self.evaluate_with_caches(&|context| kind.derive(parent, context));
            let is_final = open.is_empty();
            // Reading them beside the inputs saves a round trip.
            open.extend(self.unread_companions(&desired));
            self.fetch(open).await?;
            if is_final {
                return self.check_read(&desired).map(|()| desired);
            }
        }
        Err(too_many_rounds())
    }

    pub async fn read_companions(&mut self, desired: &Desired) -> Result<(), ReadError> {
        let open = self.unread_companions(desired);
        self.fetch(open).await?;
        self.check_read(desired)
    }

    /// A companion may be a source too. Its failed read must not pass for its absence.
    fn check_read(&self, desired: &Desired) -> Result<(), ReadError> {
        let mut unread = desired
            .companions
            .iter()
            .map(|companion| &companion.id)
            .filter(|id| self.inputs.peek(id) == Answer::NotFetched);
        unread.next().map_or(Ok(()), |id| {
            let cause = self.inputs.failure(&Question::Object(id.clone())).unwrap_or_default();
            Err(ReadError::of(id)(ApiError::status(503, "ServiceUnavailable", cause.into())))
        })
    }

    /// Takes these objects for absent, unless more is known. Creating one then shows whether that was right.
    pub fn presume_absent<'i>(&mut self, ids: impl IntoIterator<Item = &'i ObjectRef>) {
        for id in ids {
            let question = Question::Object(id.clone());
            if !self.inputs.has_answer(&question)
                && (self.freshness != Freshness::Cached || !self.answer_from_caches(&question))
            {
                self.inputs.answer(id.clone(), None);
            }
        }
    }

    /// Reads these objects from the API server, even if they are known.
    pub async fn read_again(&mut self, ids: impl IntoIterator<Item = ObjectRef>) -> Result<(), ReadError> {
        self.fetch_with(ids.into_iter().map(Question::Object).collect(), false).await
    }

    /// Drops the live answers, so that a retry reads them again. Cached ones stay for `find_outdated` to check.
    pub fn forget_live_reads(&mut self) {
        self.inputs.retain_objects(|id| self.presumed.contains(id));
    }

    /// Finds the first object that a cache gave in a version which is no longer the current one. Admission inputs
    /// and sources change rarely, so they are left out unless `all` is set. The future does not borrow the
    /// resolver, so it can run beside other reads.
    pub fn find_outdated(
        &self,
        all: bool,
    ) -> impl Future<Output = Result<Option<ObjectRef>, ReadError>> + use<'a> {
        let version =
            |inputs: &Inputs, id: &ObjectRef| inputs.peek(id).found()?.resource_version().map(str::to_owned);
        let ids: Vec<_> =
            self.presumed.iter().filter(|id| all || !self.is_watched_everywhere(id)).cloned().collect();
        let presumed: Vec<_> = ids.iter().map(|id| (id.clone(), version(&self.inputs, id))).collect();
        let mut live = self.anew(Freshness::Live);
        async move {
            live.read_again(ids).await?;
            Ok(presumed
                .into_iter()
                .find(|(id, presumed)| version(&live.inputs, id) != *presumed)
                .map(|(id, _)| id))
        }
    }

    fn is_watched_everywhere(&self, id: &ObjectRef) -> bool {
        self.installation.catalog.is_admission_input(id) || self.installation.catalog.is_source(id)
    }

    /// Every object of this kind is an admission input.
    fn is_cached_whole(&self, kind: &ApiKind) -> bool {
        let inputs = &self.installation.catalog.admission_inputs;
        inputs.iter().any(|input| input.resource.kind == *kind && input.name.is_none())
    }

    fn is_about_source(&self, question: &Question) -> bool {
        match question {
            Question::Object(id) => self.installation.catalog.is_source(id),
            other => matches!(other, Question::Matching(_)),
        }
    }

    fn unread_companions(&mut self, desired: &Desired) -> BTreeSet<Question> {
        let mut unread = BTreeSet::new();
        for id in desired.companions.iter().map(|companion| &companion.id) {
            let question = Question::Object(id.clone());
            let is_known = match self.freshness {
                Freshness::Cached => self.inputs.has_answer(&question) || self.answer_from_caches(&question),
                _ => {
                    self.presumed.extract_if(.., |presumed| presumed == id).count() == 0
                        && self.inputs.has_answer(&question)
                }
            };
            unread.extend((!is_known).then_some(question));
        }
        unread
    }

    /// Evaluates until the caches have nothing to add. Returns the questions that they left open.
    fn evaluate_with_caches<T>(&mut self, evaluate: &impl Fn(&Context) -> T) -> (T, BTreeSet<Question>) {
        self.inputs.now = Timestamp::now();
        loop {
            let result = evaluate(&self.context());
            let mut open = self.inputs.take_questions();
            open.retain(|question| !self.inputs.has_answer(question));
            let unanswered = open.len();
            open.retain(|question| !self.answer_from_caches(question));
            if open.len() == unanswered {
                return (result, open);
            }
        }
    }

    /// Returns whether there was an answer.
    fn answer_from_caches(&mut self, question: &Question) -> bool {
        self.caches.note(question);
        let may_be_cached = match (self.freshness, question) {
            (Freshness::Cached, _) => true,
            (Freshness::CachedSources, Question::Object(id)) => self.is_watched_everywhere(id),
            (Freshness::CachedSources, _) => self.is_about_source(question),
            (Freshness::Live, _) => false,
        };
        match question {
            Question::Matching(selection) => {
                if let Some(objects) =
                    (may_be_cached && !self.lists_anew).then(|| self.caches.matching(selection)).flatten()
                {
                    self.inputs.answer_matching(selection.clone(), objects);
                }
            }
            Question::Object(id) => {
                if let Some(singleton) = self.installation.singletons.recent(id) {
                    self.inputs.answer(id.clone(), Some(singleton));
                } else if let Some(answer) = may_be_cached.then(|| self.caches.object(id)).flatten() {
                    self.inputs.answer_shared(id.clone(), answer);
                    self.presumed.push(id.clone());
                }
            }
            Question::Indexed(kind, value) => {
                self.inputs.answer_selection(question.clone(), self.caches.indexed(kind, value))
            }
            // An empty cache proves nothing: the first object may have been created a moment ago.
            Question::AnyIn(kind, namespace) if self.is_cached_whole(kind) && may_be_cached => {
                let names = self.caches.indexed(kind, namespace);
                if !names.is_empty() {
                    self.inputs.answer_selection(question.clone(), names);
                }
            }
            Question::AnyIn(..) | Question::May(_) => {}
        }
        self.inputs.has_answer(question)
    }

    async fn fetch(&mut self, questions: BTreeSet<Question>) -> Result<(), ReadError> {
        self.fetch_with(questions, self.freshness != Freshness::Live).await
    }

    /// Asks the API server, side by side. Namespaces come first: nothing can be in one that is absent.
    async fn fetch_with(
        &mut self,
        questions: BTreeSet<Question>,
        excuses_sources: bool,
    ) -> Result<(), ReadError> {
        let waits = |question: &&Question| match question {
            Question::Object(id) => {
                id.enclosing().is_some_and(|around| questions.contains(&Question::Object(around)))
            }
            _ => false,
        };
        let (inner, outer): (Vec<_>, Vec<_>) = questions.iter().partition(waits);
        for batch in [outer, inner] {
            let mut calls = Vec::new();
            batch.into_iter().for_each(|question| calls.push(self.ask_or_excuse(question, excuses_sources)));
            let replies: Vec<_> = stream::iter(calls).buffer_unordered(CONCURRENCY).try_collect().await?;
            for reply in replies {
                match reply {
                    Reply::Object(id, object) => self.inputs.answer(id, object),
                    Reply::Selection(question, names) => self.inputs.answer_selection(question, names),
                    Reply::Matching(selection, objects) => self.inputs.answer_matching(selection, objects),
                    Reply::Failure(question, cause) => self.inputs.answer_failure(question, cause),
                    Reply::Access(access, is_allowed) => self.inputs.answer_access(access, is_allowed),
                }
            }
        }
        Ok(())
    }

    async fn ask_or_excuse(&self, question: &Question, excuses_sources: bool) -> Result<Reply, ReadError> {
        match self.ask(question).await {
            Err(error) if excuses_sources && self.is_about_source(question) => {
                Ok(Reply::Failure(question.clone(), error.to_string()))
            }
            reply => reply,
        }
    }

    async fn ask(&self, question: &Question) -> Result<Reply, ReadError> {
        Ok(match question {
            Question::Matching(selection) => {
                let failed =
                    |error| ReadError { attempt: format!("list every {}", selection.kind.kind), error };
                Reply::Matching(selection.clone(), self.list(selection).await.map_err(failed)?)
            }
            Question::Object(id) => {
                Reply::Object(id.clone(), self.read(id).await.map_err(ReadError::of(id))?)
            }
            Question::Indexed(kind, value) => {
                Reply::Selection(question.clone(), self.caches.indexed(kind, value))
            }
            Question::AnyIn(kind, namespace) => {
                let failed = |error| ReadError { attempt: format!("look for a {}", kind.kind), error };
                Reply::Selection(question.clone(), self.first_name_in(kind, namespace).await.map_err(failed)?)
            }
            Question::May(access) => {
                let failed = |error| ReadError { attempt: "check the requester's permissions".into(), error };
                Reply::Access(access.clone(), self.is_allowed(access).await.map_err(failed)?)
            }
        })
    }

    async fn read(&self, id: &ObjectRef) -> Result<Option<Value>, ApiError> {
        if let Some(ensured) = self.installation.singletons.ensure(id, &self.api, &self.served).await {
            return ensured.map(Some);
        }
        let is_homeless = id.enclosing().is_some_and(|around| self.inputs.peek(&around) == Answer::Absent);
        match self.resource(&id.kind)?.filter(|_| !is_homeless) {
            // Its schema is large, and nothing reads it.
            Some(resource) if resource == CRDS => self.api.get_metadata(&resource, &id.name).await,
            Some(resource) => self.api.get(&resource, id.namespace.as_deref(), &id.name).await,
            None => Ok(None),
        }
    }

    async fn list(
        &self,
        Selection { kind, namespace, selector }: &Selection,
    ) -> Result<Vec<Arc<Value>>, ApiError> {
        let Some(resource) = self.resource(kind)? else { return Ok(Vec::new()) };
        let labels = selector.query();
        let query = Query { namespace: namespace.as_deref(), labels: labels.as_deref(), ..Query::default() };
        let mut objects = self.api.list(&resource, query).await?;
        objects.sort_by(|one, other| one.name().cmp(other.name()));
        Ok(objects.into_iter().map(Arc::new).collect())
    }

    async fn first_name_in(&self, kind: &ApiKind, namespace: &str) -> Result<Vec<String>, ApiError> {
        let Some(resource) = self.resource(kind)? else { return Ok(Vec::new()) };
        let query = Query {
            namespace: Some(namespace).filter(|name| !name.is_empty()),
            metadata_only: true,
            limit: Some(1),
            ..Query::default()
        };
        Ok(self.api.list(&resource, query).await?.iter().map(|found| found.name().into()).collect())
    }

    async fn is_allowed(&self, access: &Access) -> Result<bool, ApiError> {
        let Some(user) = self.requester.and_then(|json| serde_json::from_str::<Value>(json).ok()) else {
            return Ok(false);
        };
        let attributes = json!({"verb": access.verb, "group": access.group, "resource": access.resource, "name": access.name});
        let spec = json!({
            "user": user["username"], "uid": user["uid"], "groups": user["groups"], "extra": user["extra"],
            "resourceAttributes": attributes,
        });
        self.api.is_allowed(spec).await
    }

    /// `None` if the kind is not served. Discovery trails a new CRD by a moment, so a parent's resource is taken from
    /// the catalog.
    fn resource(&self, kind: &ApiKind) -> Result<Option<Resource>, ApiError> {
        let catalog = &self.installation.catalog;
        let mut known = catalog.kinds.iter().map(|parent| &parent.resource).chain([&CRDS, &VALIDATING]);
        let is_source = || catalog.sources.iter().any(|source| source.resource.kind == *kind);
        match self.served.resource(kind).or_else(|| known.find(|resource| resource.kind == *kind).cloned()) {
            None if !self.served.knows(&kind.api_version) && is_source() => Err(ApiError::status(
                503,
                "ServiceUnavailable",
                format!("{} does not answer", kind.api_version),
            )),
            resource => Ok(resource),
        }
    }
}

enum Reply {
    Object(ObjectRef, Option<Value>),
    Selection(Question, Vec<String>),
    Matching(Selection, Vec<Arc<Value>>),
    Access(Access, bool),
    Failure(Question, String),
}

fn too_many_rounds() -> ReadError {
    let message = format!("each leads to another, more than {ROUNDS} times over");
    ReadError { attempt: "read the inputs".into(), error: ApiError::status(508, "LoopDetected", message) }
}
