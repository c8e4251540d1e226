//! A job's life, as a client sees it.

use crate::support::{
    TestService, Workdir, assert_proves, causes, eventually, faulty, gated, has_ended, honest,
    loaded_its_key, wire_offset,
};
use serde_json::json;

#[test]
fn a_job_ends_with_its_proof_its_fallbacks_and_its_phases() {
    let service = TestService::start(&(faulty("liar", "wrong-proof", "") + &honest("cpu")));
    let reply = service.post("&wait=true&priority=high", &[]);
    let job = reply.is(200);
    assert_proves(&service.dir, &job, &service.dir.witness());
    assert_eq!([&job["backend"], &job["priority"], &job["attempts"][0]["backend"]], ["cpu", "high", "liar"]);
    assert_eq!(causes(&job), ["wrong_proof"]);
    let phases = job["phases"].as_array().unwrap();
    assert_eq!([&phases[0]["name"], &phases.last().unwrap()["name"]], ["receive input", "blind and verify"]);
    let path = format!("/v1/jobs/{}", job["id"].as_str().unwrap());
    assert!(reply.head.contains(&format!("location: {path}\r\n")));
    assert_eq!(service.get(&path), job);

    let metrics = service.call("GET /metrics").text;
    for sample in [
        r#"proofrack_jobs_total{key="k",state="done"} 1"#,
        r#"proofrack_fallbacks_total{backend="liar",cause="wrong_proof"} 1"#,
        r#"proofrack_job_seconds_bucket{key="k",le="+Inf"} 1"#,
        r#"proofrack_backend_ready{backend="cpu"} 1"#,
        "proofrack_queued_bytes 0",
    ] {
        assert!(metrics.lines().any(|line| line == sample), "{sample} is not in {metrics}");
    }
}

#[test]
fn a_request_that_is_wrong_is_refused_with_the_cause_and_takes_no_room() {
    let service = TestService::start(&format!("{}[service]\nmax_jobs = 1", honest("cpu")));
    let witness = service.dir.read("w.wtns");
    for (query, body, status, words) in [
        ("", &witness[..], 400, "missing field `key`"),
        ("key=k&deadline=5", &witness, 400, "unknown field `deadline`"),
        ("key=k&priority=now", &witness, 400, "unknown variant `now`"),
        ("key=k&backend=/lib/libc.so.6", &witness, 400, "no backend is named"),
        ("key=k.params", &witness, 404, "no key is named \"k.params\"; the config has: k"),
        ("key=k", &[], 400, "the body is empty"),
        ("key=k", &witness[..200], 400, "cut short"),
        ("key=k", b"{\"a\": 1}", 400, "the key k takes witnesses, and not inputs"),
    ] {
        service.request(&format!("POST /v1/jobs?{query}"), &[], body).refuses(status, words);
    }
    service.call("GET /v1/jobs/0").refuses(404, "no such job");
    service.call("GET /v2").refuses(404, "no such route");
    let by_get = service.call("GET /v1/reload");
    assert!(by_get.status == 405 && by_get.head.contains("allow: post"), "{by_get:?}");
    service.prove("");
}

#[test]
fn a_witness_that_fails_or_is_anothers_fails_its_job_alone() {
    let service = TestService::start(&honest("cpu"));
    let mut bad = service.dir.read("w.wtns");
    bad[wire_offset(20)] ^= 1;
    for (witness, kind) in
        [(bad, "unsatisfied_witness"), (Workdir::of("dense:4", 1).read("w.wtns"), "bad_input")]
    {
        for _ in 0..3 {
            let job = service.request("POST /v1/jobs?key=k&wait=true", &[], &witness).is(200);
            assert_eq!([&job["state"], &job["error"]["kind"]], ["failed", kind]);
            assert_eq!(job["error"]["constraint"].is_u64(), kind == "unsatisfied_witness");
        }
    }
    assert!(causes(&service.prove("")).is_empty());
}

#[test]
fn a_body_may_come_in_chunks_and_a_client_that_leaves_costs_no_job() {
    let service = TestService::start(&gated("main", ""));
    let chunk = |part: &[u8]| [format!("{:x}\r\n", part.len()).as_bytes(), part, b"\r\n"].concat();
    let body: Vec<u8> = service.dir.read("w.wtns").chunks(100).chain([&[][..]]).flat_map(chunk).collect();
    let client =
        service.connect().send("POST /v1/jobs?key=k&wait=true", &["Transfer-Encoding: chunked"], &body);
    eventually(|| service.get("/v1/jobs")["queue"]["running"] == 1);
    drop(client);
    service.let_one_through();
    service.proof_of(&format!("/v1/jobs/{}", service.get("/v1/jobs")["jobs"][0]["id"].as_str().unwrap()));
}

#[test]
fn a_retry_gets_the_same_job_even_from_a_full_queue_and_another_job_cannot_take_its_name() {
    let service = TestService::start(&gated("main", "[service]\nmax_jobs = 8"));
    let post = |more| service.post(more, &["Idempotency-Key: order-1"]);
    let ids = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| post("").is(202)["id"].take())).map(|id| id.join().unwrap())
    });
    while service.post("", &[]).status != 429 {}
    assert_eq!(ids, [(); 4].map(|()| post("").is(202)["id"].take()));
    post("&priority=low").refuses(409, "another witness or options");
    service.request("POST /v1/jobs?key=k", &["Idempotency-Key: order-1"], b"other").refuses(409, "another");
}

#[test]
fn a_cancelled_job_frees_its_worker_by_stopping_the_plugin_or_else_by_ending_it() {
    for can_stop in [true, false] {
        let service = TestService::launch(Workdir::new(), &gated("main", ""), |command| {
            command.args(["--listen", "127.0.0.1:0"]).envs(can_stop.then_some(("FAULTY_CANCELLABLE", "1")))
        });
        let ([running, bystander], queued) = ([service.hold(), service.hold()], service.submit(""));
        let pid = service.worker("main")["pid"].take();
        for job in [&queued, &running] {
            let job = service.call(&format!("DELETE {job}")).is(200);
            assert_eq!([&job["state"], &job["error"]["kind"]], ["cancelled"; 2]);
        }
        eventually(|| if can_stop { service.worker("main")["running"] == 1 } else { has_ended(&pid) });
        service.let_one_through();
        assert_eq!(causes(&service.proof_of(&bystander)), if can_stop { &[][..] } else { &["crash"] });
        assert_eq!(service.call(&format!("DELETE {bystander}")).is(200)["state"], "done");
        assert_eq!([service.state(&running), service.state(&queued)], ["cancelled"; 2]);
    }
}

#[test]
fn a_deadline_fails_a_job_whether_it_runs_or_waits() {
    let service = TestService::start(&gated("main", ""));
    let fails = || {
        assert_eq!(
            service.post("&wait=true&deadline_ms=150", &[]).is(200)["error"]["kind"],
            "deadline_passed"
        )
    };
    fails();
    eventually(|| service.worker("main")["running"] == 0);
    let _held = [service.hold(), service.hold()];
    fails();
    eventually(|| service.backend("main")["waiting"] == 0);
}

#[test]
fn keys_are_preloaded_and_evicted() {
    let service =
        TestService::start(&format!("{}{}[service]\npreload = ['k']", honest("one"), honest("two")));
    eventually(|| service.call("GET /healthz").status == 200);
    let holders = |key: serde_json::Value| {
        Vec::from_iter(key["resident"].as_array().unwrap().iter().map(|it| it["backend"].clone()))
    };
    assert_eq!(holders(service.get("/v1/keys")["keys"][0].take()), ["one"]);
    assert!(!loaded_its_key(&service.prove("")));
    assert_eq!(holders(service.call("POST /v1/keys/k/preload?backend=two").is(200)), ["one", "two"]);
    assert_eq!(service.call("POST /v1/keys/k/evict").is(200)["resident"], json!([]));
    assert!(loaded_its_key(&service.prove("")));
    service.call("POST /v1/keys/other/preload").refuses(404, "no key is named");
}

#[test]
fn results_are_kept_up_to_a_count_and_an_age() {
    let service = TestService::start(&format!("{}[service]\nmax_results = 2", honest("cpu")));
    let jobs = [(); 3].map(|()| format!("GET /v1/jobs/{}", service.prove("")["id"].as_str().unwrap()));
    eventually(|| jobs.each_ref().map(|job| service.call(job).status) == [404, 200, 200]);

    let service = TestService::start(&format!("{}[service]\nresult_ttl_ms = 50", honest("cpu")));
    let post = || service.post("&wait=true", &["Idempotency-Key: a"]).is(200)["id"].take();
    let first = post();
    eventually(|| service.call(&format!("GET /v1/jobs/{}", first.as_str().unwrap())).status == 404);
    assert_ne!(post(), first);
}

#[test]
fn a_job_that_is_given_up_keeps_its_earlier_attempts() {
    let service = TestService::start(&(faulty("first", "segfault", "") + &gated("second", "")));
    let job = service.submit("");
    eventually(|| service.get(&job)["backend"] == "second");
    assert_eq!(causes(&service.call(&format!("DELETE {job}")).is(200)), ["crash"]);
}

#[test]
fn one_witness_and_idempotency_key_are_one_job_whether_sent_as_a_file_or_packed() {
    let service = TestService::start(&honest("cpu"));
    let by_curl =
        |name| service.post("&wait=true", &[&format!("Idempotency-Key: {name}")]).is(200)["id"].take();
    let by_submit = |name| {
        let arguments = format!("submit --key k --witness w.wtns --proof p --json --idempotency-key {name}");
        service.run(&arguments).exits(0).json()["id"].take()
    };
    assert_eq!(by_curl("a"), by_submit("a"));
    assert_eq!(by_submit("b"), by_curl("b"));
}
