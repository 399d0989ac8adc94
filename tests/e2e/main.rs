//! The built binary against real servers. Each test has a database of its own. One that breaks a
//! server, or needs an empty one, starts its own; the rest share.

// The tests start in the order of their names, and this one takes the longest.
mod a_quarter;
mod commands;
mod rules;
mod sites;
mod teardown;
mod unattended;
mod watching;

/// What nearly every test needs.
mod prelude {
    use std::sync::Mutex;
    pub use std::time::{Duration, Instant};

    pub use mongodb::bson::doc;
    pub use sandbox::State::*;
    pub use sandbox::*;
    pub use serde_json::{Value, json};

    pub const DAY: i64 = 24 * 60;
    pub const GIB: u64 = 1 << 30;

    /// A site whose MongoDB may be broken.
    pub fn site_with_own_mongo() -> Site {
        Site::on(Mongo::start(), Cluster::shared())
    }

    /// A site whose cluster holds nothing else, and where deleted namespaces stay Terminating.
    pub fn site_with_own_cluster() -> Site {
        Site::on(Mongo::shared(), Cluster::without_controllers())
    }

    /// A site on a second shared cluster, for tests of many runs. It has no controllers, so
    /// deleted namespaces stay Terminating and cost nothing.
    pub fn site_for_crowds() -> Site {
        static CLUSTER: Shared<Cluster> = Shared::new(15, Cluster::without_controllers);
        Site::on(Mongo::shared(), CLUSTER.get())
    }

    /// The same as `Site::watchdog`, with a last argument that may hold spaces.
    pub fn with_name(site: &Site, arguments: &str, name: &str) -> Outcome {
        Outcome::of(site.command(arguments).arg(name))
    }

    pub fn several(count: usize, make: impl Fn() -> Run + Sync) -> Vec<Run> {
        in_parallel(&vec![(); count], |()| make())
    }

    /// The pauses that stand.
    pub fn pauses(site: &Site) -> Vec<Value> {
        serde_json::from_value(site.json("history").exits(0).json()["pauses"].take()).unwrap()
    }

    pub fn time(text: &Value) -> jiff::Timestamp {
        text.as_str().unwrap_or_else(|| panic!("{text} is not a time")).parse().unwrap()
    }

    /// The `due_at` of the run's first resource of that kind.
    #[track_caller]
    pub fn due_at(result: &Outcome, run: &Run, kind: &str) -> Option<jiff::Timestamp> {
        let group = result.group(run);
        let line =
            group["resources"].as_array().and_then(|all| all.iter().find(|it| it["kind"] == kind));
        let due = &line.unwrap_or_else(|| panic!("no {kind} in {group}"))["due_at"];
        (!due.is_null()).then(|| time(due))
    }

    /// The same in hours from now, to the nearest.
    #[track_caller]
    pub fn due_in(result: &Outcome, run: &Run, kind: &str) -> Option<i64> {
        let seconds = due_at(result, run, kind)?.as_second() - jiff::Timestamp::now().as_second();
        Some((seconds + 1800).div_euclid(3600))
    }

    /// Runs the first command in backticks through a shell, with nothing added.
    pub fn paste(printed: &str) -> Outcome {
        let mut shell = command("sh");
        let path = format!("{}:/usr/bin:/bin", Watchdog::binary().parent().unwrap().display());
        Outcome::of(shell.env("PATH", path).args(["-c", printed.split('`').nth(1).unwrap()]))
    }

    /// Refuses the first DELETE for longer than a clearance lasts, and runs `race` meanwhile.
    pub fn before_the_retry(proxy: &Proxy, race: impl FnOnce() + Send + 'static) {
        let race = Mutex::new(Some(race));
        proxy.meddle(move |call| {
            let is_write = call.method == "DELETE" || call.method == "PATCH";
            let race = race.lock().unwrap().take_if(|_| is_write)?;
            race();
            let mut reply = refusal(429, "too many requests")?;
            reply.headers.insert("retry-after", 3.into());
            Some(reply)
        });
    }

    pub fn finished_namespaces(site: &Site, count: usize) -> Vec<Run> {
        in_parallel(&vec![(); count], |()| site.run().booking(Success).namespace())
    }

    pub fn count_intact(runs: &[Run]) -> usize {
        runs.iter().filter(|run| run.is_intact()).count()
    }

    /// A refusal as the API server words one.
    pub fn refusal(status: u16, message: &str) -> Option<Reply> {
        let body =
            json!({ "kind": "Status", "apiVersion": "v1", "code": status, "message": message });
        Some(Reply::new(status, body.to_string()))
    }

    /// The outcomes in the run's journal, in order of their entries' keys.
    pub fn outcomes(run: &Run) -> Vec<String> {
        let mut entries = run.journal();
        entries.sort_by_key(|entry| entry.get_str("_id").unwrap().to_owned());
        entries.iter().map(|entry| entry.get_str("outcome").unwrap().to_owned()).collect()
    }
}
