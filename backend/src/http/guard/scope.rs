//! Whether a request stays within the topics that its caller is limited to.

use std::sync::Arc;

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;

use weir_shared::replay::Target;

use crate::access::Caller;
use crate::app::App;
use crate::http::route::{Route, Scope};
use crate::http::{Failure, Server};
use crate::orders;

type Lookup = fn(&App, &str, bool) -> anyhow::Result<Vec<String>>;

pub async fn check(
    server: &Server,
    route: &Route,
    parts: &mut Parts,
    caller: &Arc<Caller>,
) -> Result<(), Failure> {
    let variables = RawPathParams::from_request_parts(parts, &()).await;
    let name = variables.iter().flatten().next().map(|(_, value)| value.to_owned()).unwrap_or_default();
    let look_up: Lookup = match route.scope {
        Scope::Nothing | Scope::Handler => return Ok(()),
        Scope::Everything => return Err(caller.beyond("this is about all topics").into()),
        Scope::Orders => return Ok(caller.check([orders::TOPIC])?),
        Scope::Topic => return Ok(caller.check([name])?),
        Scope::Pipeline => |app, name, changes| Ok(app.pipelines.find(name)?.plan.topics(changes)),
        Scope::Replay => of_replay,
        Scope::Group => |app, name, _| app.console.topics_of(name),
    };
    let (app, changes) = (server.app.clone(), route.changes());
    Ok(caller.check(server.app.gateway.desk.ask(move |_| look_up(&app, &name, changes)).await?)?)
}

fn of_replay(app: &App, name: &str, changes: bool) -> anyhow::Result<Vec<String>> {
    let replay = app.replays.detail(name)?.replay;
    let indirect = match &replay.request.target {
        Target::Audit { pipeline, repair: true } => {
            app.pipelines.find(pipeline).map(|one| one.plan.topics(changes)).ok()
        }
        Target::Orders {} if changes => Some(vec![orders::TOPIC.into()]),
        _ => None,
    };
    Ok(replay.destinations.into_iter().chain([replay.topic]).chain(indirect.into_iter().flatten()).collect())
}
