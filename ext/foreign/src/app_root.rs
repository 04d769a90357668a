//! Finds the folder of a Rails or Rack application, so that its files have the same names in every release.

use std::collections::BTreeMap;

use profile::Profile;

const LANDMARKS: [&str; 9] = [
    "/app/controllers/",
    "/app/helpers/",
    "/app/jobs/",
    "/app/models/",
    "/app/services/",
    "/app/views/",
    "/config.ru",
    "/config/environment.rb",
    "/config/initializers/",
];

/// Empty if no file shows it. The application's engines and packs have such folders too, so the outermost is taken.
pub fn of(profile: &Profile) -> &str {
    let mut votes = BTreeMap::<&str, usize>::new();
    for file in profile.functions.iter().map(|function| profile.string(function.file)) {
        let root = LANDMARKS.iter().filter_map(|landmark| file.find(landmark)).min().map(|at| &file[..at]);
        if let Some(root) = root.filter(|root| root.starts_with('/') && !root.contains("/gems/")) {
            *votes.entry(root).or_default() += 1;
        }
    }
    let Some((likeliest, _)) = votes.iter().max_by_key(|(_, count)| **count) else { return "" };
    let holds_it = |root: &&&str| likeliest.strip_prefix(**root).is_some_and(|rest| rest.starts_with('/'));
    votes.keys().find(holds_it).unwrap_or(likeliest)
}
