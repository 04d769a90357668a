use profile::names::{labels, types};
use profile::pprof;

use super::*;
use crate::fixtures::{self, lines, total, totals_by_label};

fn by_endpoint(source: &Profile) -> Profile {
    merge(source, |set| {
        let mut kept = same_labels(source, set);
        kept.labels.retain(|(key, _)| key == labels::ENDPOINT);
        kept
    })
}

fn under(profile: &Profile, wanted: impl Fn(&str) -> bool) -> i64 {
    let leaf = |sample: &Sample| profile.string(profile.function_at(profile.frames(sample.stack).next().unwrap()).name);
    profile.samples.iter().filter(|sample| wanted(leaf(sample))).map(|sample| sample.values[0]).sum()
}

#[test]
fn a_projection_merges_and_holds_only_what_it_uses() {
    let columns = [Column { from: types::CPU_TIME, name: "cpu" }, Column { from: types::HEAP_LIVE_SIZE, name: "no" }];
    let profile = project(&fixtures::small(), &columns, |_| Relabelled::default());
    assert_eq!(lines(&profile), ["main;total  [20]", "main;Garbage Collection  [4]"]);
    assert_eq!(profile.strings, ["", "main", "app.rb", "total", "Garbage Collection"]);
}

#[test]
fn thinning_keeps_totals_by_label_and_heavy_stacks_exact_and_the_rest_in_proportion() {
    let source = by_endpoint(&fixtures::large(20_000, 5, 4));
    let thinned = thin(&source, 2000);
    assert!((1500..=2004).contains(&thinned.samples.len()), "{}", thinned.samples.len());
    assert_eq!(totals_by_label(&thinned, labels::ENDPOINT), totals_by_label(&source, labels::ENDPOINT));
    assert_eq!(total(&thinned, 1), total(&source, 1));
    assert_eq!(under(&thinned, |leaf| leaf == "hot"), under(&source, |leaf| leaf == "hot"));
    // A third of the leaves, whose sum has a standard deviation of about 3%.
    let share = |profile| under(profile, |leaf| leaf.starts_with("Shop::Model1")) as f64;
    assert!((share(&thinned) / share(&source) - 1.0).abs() < 0.2);
}

#[test]
fn fitting_meets_both_limits_or_says_that_it_cannot() {
    let encode = |profile: &Profile| Ok(pprof::encode(profile).into());
    let source = fixtures::large(5000, 20, 4);
    for (samples, bytes) in [(500, usize::MAX), (usize::MAX, 30_000), (100, 3000)] {
        let fitted = fit(by_endpoint(&source), samples, bytes, encode).unwrap().unwrap().bytes;
        let profile = pprof::decode(&fitted).unwrap();
        assert!(fitted.len() <= bytes && profile.samples.len() <= samples);
        assert_eq!(total(&profile, 0), total(&source, 0));
    }
    assert_eq!(fit(source, 100, usize::MAX, encode), Ok(None));
}
