//! From a request to a job: checking it, fixing its range and its destinations, and saying what it would do.
//! Nothing here changes anything on the cluster.

mod outlets;
mod preview;
mod repeats;

use anyhow::{Result, bail, ensure};
pub use preview::preview;
pub use repeats::{repeat_of_new, repeat_of_retry};
use weir_shared::pipeline::LatePolicy;
use weir_shared::replay::{Auth, Bound, Request, Target};

use super::Policy;
use super::plan::Plan;
use super::target::Endpoint;
use crate::bounds::{self, Wanted, existing_topic, group_name};
use crate::kafka::Range;
use crate::orders;
use crate::pipeline::audit::Scope;
use crate::record::Time;
use crate::refusal::Refusal;
use crate::selection::{Selection, Span};
use crate::work::Context;

/// Names the clients that look ahead. Like a job's, they join no group.
const LOOKER: &str = "weir-replay-preview";

/// A job that is ready to be queued.
pub struct Draft {
    pub request: Request,
    pub credentials: Option<Auth>,
    pub range: Range,
    pub plan: Plan,
    /// What the request does that its author may not expect.
    warnings: Vec<String>,
}

/// The request as it is stored and shown, and the credentials that it came with.
pub fn tidied(mut request: Request) -> (Request, Option<Auth>) {
    let trim = |text: &mut String| *text = text.trim().into();
    request.topic.iter_mut().for_each(trim);
    request.yield_to.iter_mut().for_each(|yield_to| trim(&mut yield_to.group));
    request.topic.take_if(|topic| topic.is_empty());
    request.filter.take_if(|filter| filter.trim().is_empty());
    let mut credentials = None;
    match &mut request.target {
        Target::Topic { topic: name, .. } | Target::Audit { pipeline: name, .. } => trim(name),
        Target::Redrive { topics, .. } => topics.iter_mut().flatten().for_each(trim),
        Target::Http { url, auth, .. } => {
            trim(url);
            credentials = auth.take();
        }
        Target::Orders {} | Target::Count {} => {}
    }
    (request, credentials)
}

impl Draft {
    pub fn new(context: &Context, policy: &Policy, request: Request) -> Result<Self> {
        let (request, credentials) = tidied(request);
        // What is wrong with the request itself is said before Kafka is waited for.
        let mut selection = Selection::new(Span::default(), request.filter.as_deref())?;
        ensure!(
            request.max_records.is_none_or(|max| max.get() <= i64::MAX as u64),
            Refusal::invalid("maxRecords", "it is more than a topic can hold")
        );
        request
            .yield_to
            .iter()
            .try_for_each(|yield_to| group_name("yieldTo.group", &yield_to.group).map(drop))?;
        let mut own_topic = None;
        match &request.target {
            Target::Audit { pipeline, repair } => return Self::audit(context, &request, pipeline, *repair),
            Target::Http { .. } => _ = Endpoint::new(&request.target, credentials.as_ref(), &policy.targets)?,
            Target::Orders {} if policy.orders => own_topic = Some(orders::TOPIC),
            Target::Orders {} => bail!(Refusal::invalid(
                "target.kind",
                "the order scenario is off; run `weir demo`, or add [orders] to weir.toml"
            )),
            Target::Topic { .. } | Target::Redrive { .. } | Target::Count {} => {}
        }
        let name = request
            .topic
            .as_deref()
            .or(own_topic)
            .ok_or_else(|| Refusal::invalid("topic", "name the topic to replay"))?;
        let source = existing_topic(&context.kafka, "topic", name)?;

        let (range, mut warnings);
        (range, selection.span, warnings) = bounds::resolve(
            context,
            &source,
            Wanted {
                is_lenient: false,
                partitions: request.partitions.as_deref(),
                from: request.from.as_ref(),
                to: request.to.as_ref(),
            },
        )?;
        let outlets = outlets::resolve(context, &request, &source, &range, &selection, &mut warnings)?;
        let plan = Plan { span: selection.span, outlets, audit: None };
        Ok(Self { request, credentials, range, plan, warnings })
    }

    fn audit(context: &Context, request: &Request, pipeline: &str, repair: bool) -> Result<Self> {
        let narrowed = [
            ("partitions", request.partitions.is_some()),
            ("filter", request.filter.is_some()),
            ("maxRecords", request.max_records.is_some()),
        ];
        if let Some((field, _)) = narrowed.into_iter().find(|(_, given)| *given) {
            bail!(Refusal::invalid(field, "an audit needs every record of its windows"));
        }
        let time = |field, bound: &Option<Bound>, default| match bound {
            None => Ok(default),
            Some(Bound::Time(moment)) => bounds::time(field, moment),
            Some(_) => Err(Refusal::invalid(field, "an audit's range is one of event times")),
        };
        let times = time("from", &request.from, Time::MIN)?..time("to", &request.to, Time::MAX)?;
        ensure!(times.start <= times.end, Refusal::invalid("to", "it is before `from`"));

        let unknown =
            || Refusal::invalid("target.pipeline", format!("there is no pipeline {pipeline} with results"));
        let (scope, pipeline, range) =
            Scope::locate(context, pipeline, times.clone())?.ok_or_else(unknown)?;
        ensure!(
            request.topic.as_ref().is_none_or(|topic| *topic == range.topic),
            Refusal::invalid("topic", format!("the pipeline reads {}", range.topic))
        );
        let drops = pipeline.late == LatePolicy::Drop;
        let about_drops = "what a pipeline with late = \"drop\" has dropped depends on when it read";
        ensure!(
            !(repair && drops),
            Refusal::invalid("target.repair", format!("{about_drops}, so it is never repaired"))
        );
        let warnings = [
            drops.then(|| format!("A difference need not be a fault: {about_drops}.")),
            (scope.starts.end < times.end).then(|| "Windows that are still open are left out.".into()),
            (scope.starts.start > times.start).then(|| "Windows that have been pruned are left out.".into()),
        ];
        let (plan, warnings) =
            (Plan { audit: Some(scope), ..Plan::default() }, warnings.into_iter().flatten().collect());
        Ok(Self { request: request.clone(), credentials: None, range, plan, warnings })
    }

    fn selection(&self) -> Result<Selection, Refusal> {
        Selection::new(self.plan.span.clone(), self.request.filter.as_deref())
    }
}
