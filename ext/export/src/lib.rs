//! The recorder thread and the destinations of profiles.

#![forbid(unsafe_code)]
