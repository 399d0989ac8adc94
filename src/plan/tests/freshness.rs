//! How old evidence may be.

use super::*;
use crate::testing::some_instant;

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[test]
fn evidence_lasts_two_seconds_from_when_the_oldest_read_was_asked_for() {
    let start = some_instant();
    let reads = [900, 0].map(|after| Asked { at: start + millis(after), last_took: millis(5) });
    assert_eq!(good_until(&reads, start + millis(1000)), start + millis(2000));
}

#[test]
fn a_read_is_renewed_while_it_may_still_be_shared_and_leaves_a_write_its_margin() {
    let asked = Asked { at: some_instant(), last_took: millis(300) };
    let (answered, after) = (asked.at + millis(300), |age| asked.at + millis(age));
    assert_eq!([1200, 1201].map(|age| asked.is_ageing(answered, after(age))), [false, true]);
    let shared = |(age, margin)| asked.may_be_shared(answered, after(age), millis(margin));
    assert_eq!(
        [(1500, 0), (1501, 0), (1200, 800), (1201, 800)].map(shared),
        [true, false, true, false]
    );
}

#[test]
fn one_slow_answer_excuses_nothing() {
    let asked = Asked { at: some_instant(), last_took: millis(5) };
    let answered = asked.at + millis(5000);
    assert!(good_until(&[asked], answered) < answered);
    assert!(!asked.may_be_shared(answered, answered, millis(0)));
}

#[test]
fn server_that_is_always_slow_allows_a_write_at_once_after_the_prompt_reads() {
    let slow = Asked { at: some_instant(), last_took: millis(5000) };
    let ended = slow.at + millis(5100);
    let prompt = |at| Asked { at, last_took: millis(5) };
    assert_eq!(good_until(&[slow, prompt(ended - millis(100))], ended), ended + millis(500));
    assert!(
        good_until(&[slow, prompt(slow.at)], ended) < ended,
        "the prompt one was not read after it"
    );
    assert!(
        [0, 251].map(|later| slow.may_be_shared(ended, ended + millis(later), millis(0)))
            == [true, false]
    );
}

#[test]
fn slow_reads_are_read_first_the_slowest_before_all() {
    use Evidence::{Cluster, Orders, Records, Storage};
    let order = |took: [u64; 4]| {
        reading_order(
            [Records, Orders, Cluster, Storage].into_iter().zip(took.map(millis)).collect(),
        )
    };
    assert_eq!(order([0; 4]), [vec![Records, Orders, Cluster, Storage]]);
    assert_eq!(order([1500, 0, 0, 3000]), [vec![Storage], vec![Records], vec![Orders, Cluster]]);
}
