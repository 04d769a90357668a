//! The words in a profile that readers rely on. `docs/profile-format.md` says what each means.

/// Sample types, as name and unit.
pub mod types {
    pub const CPU_TIME: (&str, &str) = ("cpu-time", "nanoseconds");
    pub const CPU_SAMPLES: (&str, &str) = ("cpu-samples", "count");
    pub const WALL_TIME: (&str, &str) = ("wall-time", "nanoseconds");
    pub const ALLOC_SAMPLES: (&str, &str) = ("alloc-samples", "count");
    pub const ALLOC_SAMPLES_UNSCALED: (&str, &str) = ("alloc-samples-unscaled", "count");
    pub const ALLOC_SIZE: (&str, &str) = ("alloc-size", "bytes");
    pub const HEAP_LIVE_SAMPLES: (&str, &str) = ("heap-live-samples", "count");
    pub const HEAP_LIVE_SIZE: (&str, &str) = ("heap-live-size", "bytes");
    pub const NATIVE_ALLOC_SIZE: (&str, &str) = ("native-alloc-size", "bytes");
    pub const NATIVE_LIVE_SIZE: (&str, &str) = ("native-live-size", "bytes");
    pub const PEAK_RSS_GROWTH: (&str, &str) = ("peak-rss-growth", "bytes");
    pub const EXCEPTION_SAMPLES: (&str, &str) = ("exception-samples", "count");
    pub const OPERATION_COUNT: (&str, &str) = ("operation-count", "count");
    pub const OPERATION_TIME: (&str, &str) = ("operation-time", "nanoseconds");
    pub const OPERATION_SELF_TIME: (&str, &str) = ("operation-self-time", "nanoseconds");
    pub const OPERATION_DELAY: (&str, &str) = ("operation-delay", "nanoseconds");
    pub const OPERATION_REQUESTS: (&str, &str) = ("operation-requests", "count");

    /// Only other profilers' files have these three. The last two are of files that do not say what they measured.
    pub const WALL_SAMPLES: (&str, &str) = ("wall-samples", "count");
    pub const SAMPLES: (&str, &str) = ("samples", "count");
    pub const TIME: (&str, &str) = ("time", "nanoseconds");

    /// A profile has all of these or none.
    pub const OPERATIONS: [(&str, &str); 5] =
        [OPERATION_COUNT, OPERATION_TIME, OPERATION_SELF_TIME, OPERATION_DELAY, OPERATION_REQUESTS];
}

/// Label keys.
pub mod labels {
    pub const THREAD_ID: &str = "thread id";
    pub const THREAD_NAME: &str = "thread name";
    pub const STATE: &str = "state";
    pub const END_TIMESTAMP_NS: &str = "end_timestamp_ns";
    pub const ENDPOINT: &str = "trace endpoint";
    pub const REQUEST_ID: &str = "request id";
    pub const SPAN_ID: &str = "span id";
    pub const LOCAL_ROOT_SPAN_ID: &str = "local root span id";
    pub const TRACE_ID: &str = "trace id";
    pub const GVL_HOLDER: &str = "gvl holder";
    pub const ALLOCATION_CLASS: &str = "allocation class";
    pub const VM_TYPE: &str = "ruby vm type";
    pub const GC_GEN_AGE: &str = "gc gen age";
    pub const RETAINER: &str = "retainer";
    pub const RETAINER_PATH: &str = "retainer path";
    pub const EVENT: &str = "event";
    pub const GC_TYPE: &str = "gc type";
    pub const GC_CAUSE: &str = "gc cause";
    pub const GC_REASON: &str = "gc reason";
    pub const LOCK_HOLDER: &str = "lock holder";
    pub const PEER: &str = "peer";
    pub const RACTOR: &str = "ractor";
    pub const EXCEPTION_TYPE: &str = "exception type";
    /// On the operations of a slow request: when the first of them began and the last ended, since the Unix epoch.
    pub const FIRST_START_NS: &str = "first_start_ns";
    pub const LAST_END_NS: &str = "last_end_ns";
    /// The key of an operation's label is this and then its kind.
    pub const OPERATION_PREFIX: &str = "operation ";

    /// The profiler sets these too, but `with_labels` has always taken them. On a sample that has both, its value wins.
    pub const SHARED: [&str; 6] = [LOCK_HOLDER, PEER, RACTOR, EXCEPTION_TYPE, FIRST_START_NS, LAST_END_NS];

    /// The keys that only the profiler sets.
    pub const RESERVED: [&str; 19] = [
        THREAD_ID,
        THREAD_NAME,
        STATE,
        END_TIMESTAMP_NS,
        ENDPOINT,
        REQUEST_ID,
        SPAN_ID,
        LOCAL_ROOT_SPAN_ID,
        TRACE_ID,
        GVL_HOLDER,
        ALLOCATION_CLASS,
        VM_TYPE,
        GC_GEN_AGE,
        RETAINER,
        RETAINER_PATH,
        EVENT,
        GC_TYPE,
        GC_CAUSE,
        GC_REASON,
    ];

    /// The value of [`EVENT`] on garbage collection.
    pub const EVENT_GC: &str = "gc";
    /// The value of [`ALLOCATION_CLASS`] on memory that Ruby took from `malloc`, where its object is not known.
    pub const BUFFER: &str = "(buffer)";
    /// Stands for every value of a label past the limit on distinct values.
    pub const OVERFLOW: &str = "(other)";
}

/// The kinds of operation that the integrations count.
pub mod operations {
    pub const QUERY: &str = "query";
    pub const CACHED_QUERY: &str = "cached query";
    /// Active Record's own look at a table, which Rails leaves out of its log.
    pub const SCHEMA_QUERY: &str = "schema query";
    pub const HOST: &str = "host";
    pub const VIEW: &str = "view";
    pub const REQUIRE: &str = "require";

    pub const ALL: [&str; 6] = [QUERY, CACHED_QUERY, SCHEMA_QUERY, HOST, VIEW, REQUIRE];
}

/// Values of the `state` label.
pub mod states {
    pub const HAD_CPU: &str = "had cpu";
    pub const WAITING_FOR_GVL: &str = "waiting for gvl";
    pub const WAITING_FOR_CPU: &str = "waiting for cpu";
    pub const HOLDING_GVL: &str = "holding gvl";
    pub const PROCESS: &str = "process";
    pub const CONNECTION_POOL: &str = "connection pool";
    pub const SLEEPING: &str = "sleeping";
    pub const WAITING: &str = "waiting";
    pub const BLOCKED: &str = "blocked";
    pub const NETWORK: &str = "network";
    pub const IO: &str = "io";
    pub const UNKNOWN: &str = "unknown";
    /// Only vernier's files have these two: the thread held the GVL, or it had given that up to wait.
    pub const RUNNING: &str = "running";
    pub const IDLE: &str = "idle";
}

/// Names of frames that stand for something other than code. They have no file.
pub mod placeholders {
    pub const GARBAGE_COLLECTION: &str = "Garbage Collection";
    pub const TRUNCATED_FRAMES: &str = "Truncated Frames";
    pub const IN_NATIVE_CODE: &str = "In native code";
    pub const SKIPPED_SAMPLES: &str = "Skipped Samples";
    pub const UNATTRIBUTED: &str = "Unattributed";

    pub const ALL: [&str; 5] = [GARBAGE_COLLECTION, TRUNCATED_FRAMES, IN_NATIVE_CODE, SKIPPED_SAMPLES, UNATTRIBUTED];
}

/// Until its profile is made, a C function's name is this and then its library's build ID. Its file is the library, and
/// its first line is its address there.
pub const UNNAMED_NATIVE: &str = "\0native ";
