//! The status page, in a browser.

use crate::support::{Browser, TestService, Workdir, eventually, faulty, honest};

#[test]
#[cfg_attr(not(has_chromium), ignore = "it needs chromium")]
fn the_page_asks_for_the_token_then_follows_the_service_and_shows_a_plugins_words_as_text() {
    let (dir, token) = (Workdir::new(), "0123456789abcdef");
    dir.write("token", token);
    let backends = faulty("gpu", "no-driver", "") + &faulty("loud", "markup", "") + &honest("spare");
    let config = format!("{backends}[service]\nlisten = '127.0.0.1:0'\ntoken_file = 'token'");
    let service = TestService::launch(dir, &config, |command| command);
    let page = Browser::open(&format!("http://{}/", service.address));
    let shows =
        |id: &str, words: &[&str]| eventually(|| words.iter().all(|word| page.text(id).contains(word)));
    let prove = || {
        service
            .post("&wait=true&label=%3Cimg+src%3Dlabel%3E", &[&format!("Authorization: Bearer {token}")])
            .is(200)["id"]
            .as_str()
            .unwrap()[..8]
            .to_owned()
    };

    shows("login", &["needs its token"]);
    assert_eq!(page.text("main"), "");
    page.evaluate(&format!("token.value = '{token}'; document.querySelector('#login button').click()"));
    shows("backends", &["unusable", "there is no driver", "spare", "cpu 0.", "ready"]);
    shows("warnings", &["backend gpu is first on a route, and is unusable"]);
    shows("keys", &["bls12-381", "not loaded"]);
    shows("queue", &["0 running, 0 queued"]);

    let [first, second] = [prove(), prove()];
    shows(
        "jobs",
        &[&first, &second, "<img src=label>", "done", "loud (failed): <img src=x onerror=alert(1)>"],
    );
    assert_eq!(page.evaluate("document.images.length"), 0);
    shows("keys", &["spare/0"]);
    shows("shown", &[&second]);
    page.evaluate(&format!("document.querySelector('[data-job^=\"{first}\"]').click()"));
    shows("timeline", &["load key", "blind and verify"]);
    assert_eq!(
        page.evaluate("[...document.querySelectorAll('.bar')].some(bar => bar.offsetWidth > 2)"),
        true
    );

    drop(service);
    shows("health", &["does not answer"]);
}
