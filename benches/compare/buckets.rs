//! Deleting one bucket of 20,000 objects.

use sandbox::{Cluster, Minio, Mongo, Run, Site, in_parallel};
use serde_json::json;

use crate::measure::{medians, peak_memory, timed};
use crate::results::Results;

const OBJECTS: usize = 20_000;
const SCAN: &str = "scan --apply";

pub fn run(results: &mut Results) {
    let site =
        Site::on(Mongo::start(), Cluster::without_controllers()).with_storage(Minio::start());
    let server = &site.storage().server;
    let (forcing, batching) =
        (server.user("oc-watchdog"), server.user_without("s3:ForceDeleteBucket"));
    let round = |objects: usize, measure: &dyn Fn(&Run) -> f64| {
        eprintln!("Writing {objects} objects");
        let run = site.run().finished().bucket();
        let keys = Vec::from_iter(
            (0..objects).map(|number| format!("step-{}/part-{number}", number % 20)),
        );
        in_parallel(&keys, |key| server.put(&run.id, key));
        let figure = measure(&run);
        run.assert_gone();
        figure
    };
    let watchdog = |user: &str| {
        site.set("minio.main.access_key", user);
        round(OBJECTS, &|_| timed(site.command(SCAN)).0)
    };
    let mc = |run: &Run| {
        let mut mc = server.mc_command();
        mc.args(["rb", "--force", &format!("s/{}", run.id)]);
        timed(mc).0
    };
    let [mc, batched, forced] =
        medians(3, [&|| round(OBJECTS, &mc), &|| watchdog(&batching), &|| watchdog(&forcing)]);
    results.contest(
        "Deleting a bucket of 20,000 objects",
        &[
            ("oc-watchdog, forced delete", forced),
            ("oc-watchdog, batched deletes", batched),
            ("mc rb --force", mc),
        ],
    );

    // The account sweep's 64 MiB would hide any growth.
    site.set("minio.main.account_parents", json!([]));
    site.set("minio.main.access_key", &*batching);
    let [small, large] =
        [OBJECTS / 10, OBJECTS].map(|objects| round(objects, &|_| peak_memory(site.command(SCAN))));
    results.figures(
        "Peak memory of batched deletes",
        &[("2,000 objects", small, "MiB"), ("20,000 objects", large, "MiB")],
    );
}
