//! Work outranks the records: pods, objects and uploads move a run's clock.

use crate::prelude::*;

fn begin_upload(site: &Site, run: &Run) -> impl Fn() + use<> {
    let (s3, bucket) = (site.storage().server.s3.clone(), run.id.clone());
    let upload = wait(s3.create_multipart_upload().bucket(&bucket).key("result").send()).unwrap();
    move || {
        let part = s3.upload_part().bucket(&bucket).key("result").part_number(1);
        wait(part.set_upload_id(upload.upload_id.clone()).body(vec![0; 10].into()).send()).unwrap();
    }
}

#[test]
fn a_result_that_is_still_being_uploaded_keeps_its_bucket_and_account_from_a_backdate() {
    let site = site_for_crowds().with_default_waits();
    let old = || site.run().ended(30 * 24).bucket().old_object("log", 6, 30).account();
    // MinIO lists the upload among the quiet bucket's too.
    let (uploading, quiet) = (old(), old());
    let send_part = begin_upload(&site, &uploading);
    send_part();
    let result = site.json("scan --apply --backdate").exits(0);
    quiet.assert_gone();
    assert_eq!(
        ["account", "bucket"].map(|kind| due_in(&result, &uploading, kind)),
        [Some(24), Some(168)]
    );
    send_part();
}

#[test]
fn an_uploads_parts_count_where_the_login_may_list_them() {
    let site = site_for_crowds().with_default_waits();
    let run = site.run().ended(30 * 24).bucket();
    let send_part = begin_upload(&site, &run);
    let begun = jiff::Timestamp::now();
    std::thread::sleep(Duration::from_millis(1100));
    send_part();
    let last_work = || {
        let due = due_at(&site.json("scan --backdate").exits(0), &run, "bucket").unwrap();
        due - Duration::from_hours(168)
    };
    assert!(last_work() > begun);

    let older_login = site.storage().server.user_without("s3:ListMultipartUploadParts");
    site.set("minio.main.access_key", older_login);
    assert!(last_work() <= begun);
    site.watchdog("doctor").exits(0).prints("its later parts are not seen");
}

#[test]
fn the_wait_counts_from_the_last_write_and_the_bucket_is_looked_into_only_when_due() {
    let site = site_for_crowds().with_default_waits();
    let run = site.run().ended(3).dead_node().bucket();
    let (time, proxy) = (site.shift_time(), site.proxy_storage());
    let looks = || proxy.count("GET", "versions");
    site.settle();
    time.set(DAY + 10);
    site.settle();
    // It was written on the second day, which no scan sees before the seventh.
    let (run, for_the_node) = (run.old_object("late", 6, -2), looks());
    time.set(3 * DAY);
    site.settle();
    assert_eq!((run.left(), looks()), (vec!["bucket".to_owned()], for_the_node));

    time.set(7 * DAY);
    let result = site.settle();
    assert_eq!(result.lines(&run), ["bucket kept in_use"], "it went on for over a day");
    assert_eq!(due_in(&result, &run, "bucket"), Some(9 * 24));
    site.settle();
    assert_eq!(looks(), for_the_node + 1);
    time.set(9 * DAY + 10);
    site.settle();
    run.assert_gone();
}

#[test]
fn an_object_dated_in_the_future_counts_as_now_once() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) =
        (site.run().ended(30 * 24).bucket().old_object("odd", 6, -9000), site.shift_time());
    assert_eq!(due_in(&site.json("scan --apply --backdate").exits(0), &run, "bucket"), Some(168));
    time.set(7 * DAY);
    site.settle();
    run.assert_gone();
}

#[test]
fn a_write_between_the_look_and_the_delete_still_holds() {
    let site = site_for_crowds().with_default_waits();
    let run = site.run().ended(30 * 24).bucket();
    let (proxy, racer) = (site.proxy_storage(), run.clone());
    before_the_retry(&proxy, move || drop(racer.object_named("late")));
    assert_eq!(site.json("scan --apply --backdate").exits(0).lines(&run), ["bucket kept retained"]);
    run.assert_intact();
}

#[test]
fn a_bucket_that_cannot_be_listed_delays_its_whole_run() {
    let site = site_for_crowds().with_default_waits();
    site.set("limits.scan_timeout", "30s");
    let run = site.run().ended(30 * 24).namespace().bucket().account();
    let (proxy, bucket) = (site.proxy_storage(), run.id.clone());
    let is_look = move |call: &Call| call.is("GET", "versions") && call.path.contains(&bucket);
    let refused = is_look.clone();
    proxy.meddle(move |call| refused(call).then(|| Reply::new(500, "")));
    let lines = site.json("scan --apply --backdate").exits(1).lines(&run);
    assert_eq!(
        lines,
        ["namespace failed read_failed", "account failed read_failed", "bucket failed read_failed"]
    );

    proxy.meddle(move |call| {
        let next = is_look(call).then(new_id)?;
        std::thread::sleep(Duration::from_millis(500));
        let page = format!("<IsTruncated>true</IsTruncated><NextKeyMarker>{next}</NextKeyMarker>");
        Some(Reply::new(200, format!("<ListVersionsResult>{page}</ListVersionsResult>")))
    });
    assert_eq!(
        site.json("scan --apply").exits(0).lines(&run),
        ["namespace kept too_large", "account kept too_large", "bucket kept too_large"]
    );
}

#[test]
fn a_proxy_pod_that_stays_pending_is_in_use_whether_its_booking_overran_or_closed() {
    let site = site_for_crowds().with_default_waits();
    let runs = [Scheduled, Success]
        .map(|state| site.run().booking_with(state, -130, doc! {}).namespace().proxy_pod());
    let result = site.json("scan --apply").exits(0);
    assert_eq!(
        runs.each_ref().map(|run| result.lines(run).pop().unwrap()),
        ["namespace kept in_use"; 2]
    );
}

#[test]
fn pods_that_argo_has_removed_still_count_from_when_they_were_seen_or_ended() {
    let site = site_for_crowds().with_default_waits();
    let [seen, ended] = [(); 2].map(|()| site.run().ended(3).namespace());
    let (seen, time) = (seen.pod("Running"), site.shift_time());
    site.settle();
    let state = json!({ "terminated": { "exitCode": 0, "finishedAt": minutes_from_now(300).try_to_rfc3339_string().unwrap() } });
    let container = json!({ "name": "main", "image": "step", "imageID": "", "ready": false, "restartCount": 0, "state": state });
    let ended =
        ended.pod_with("step", json!({ "phase": "Succeeded", "containerStatuses": [container] }));
    time.set(600);
    site.settle();
    let (runs, result) = ([seen, ended].map(Run::remove_pod), site.settle());
    assert_eq!(runs.map(|run| due_in(&result, &run, "namespace")), [Some(34), Some(29)]);
}

#[test]
fn the_warm_up_spares_both_an_overdue_booking_and_its_groups_resources() {
    let site = site_for_crowds();
    let run = site.run().execution(Success).booking(Scheduled).dead_node();
    site.daemon().until_scanned(3);
    assert_eq!(run.booking_states(), [Scheduled]);
    run.assert_intact();
}

#[test]
fn a_daemon_logs_a_claims_true_deadline_once_and_no_waiting_group_needs_attention_in_its_warm_up() {
    let site = Site::shared().with_default_waits();
    let claimed = site.run().ended(3).namespace().provisioned_claim("1Gi");
    let never_ran = site.run().execution_at(Scheduled, -DAY).booking_with(Failure, -DAY, doc! {});
    let never_ran = never_ran.namespace();
    let due = due_at(&site.settle(), &claimed, "namespace").unwrap();
    let daemon = site.daemon();
    daemon.until_scanned(3);
    let log = daemon.log();
    let about = |run: &Run| Vec::from_iter(log.lines().filter(|line| line.contains(&run.id)));
    let waits = Vec::from_iter(about(&claimed).into_iter().filter(|it| it.contains("waiting")));
    assert!(matches!(waits[..], [line] if line.contains(&format!("due_at={due:.0}"))), "{log}");
    assert!(!about(&never_ran).concat().contains("needs attention"), "{log}");
}
