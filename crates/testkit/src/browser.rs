//! Drives headless Chromium through the DevTools protocol, over a pair of pipes.

use crate::Folder;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --window-size=1280,900 --remote-debugging-pipe";

/// One open page. Any error on its console, and any request beyond its own file, is a panic.
pub struct Page {
    chromium: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    url: String,
    sent: u64,
    _settings: Folder,
}

impl Page {
    /// Starts Chromium, and opens `file` in it.
    pub fn open(file: &Path) -> Self {
        crate::require(&["chromium"]);
        let settings = Folder::default();
        let mut chromium = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 >/dev/null"#, "sh"])
            .args(FLAGS.split_whitespace())
            .args(crate::is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", settings.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (answers, url) = (BufReader::new(chromium.stdout.take().unwrap()), format!("file://{}", file.display()));
        let mut page = Self { chromium, answers, session: None, url, sent: 0, _settings: settings };
        let target = page.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let attached = page.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        page.session = Some(attached["sessionId"].clone());
        for domain in ["Runtime", "Log", "Network", "Page"] {
            page.call(&format!("{domain}.enable"), json!({}));
        }
        page.call("Page.navigate", json!({ "url": page.url }));
        page.until("document.querySelector('nav a')");
        page
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.sent += 1;
        let mut request = json!({ "id": self.sent, "method": method, "params": parameters });
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        self.chromium.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            let mut message: Value = serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium ended")).unwrap();
            match message["method"].as_str() {
                None => return message["result"].take(),
                Some("Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded") => panic!("{message}"),
                Some("Network.requestWillBeSent") => {
                    let url = message["params"]["request"]["url"].as_str().unwrap();
                    assert!(url.starts_with("data:") || url == self.url, "the page asked for {url}");
                }
                Some(_) => {}
            }
        }
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn value(&mut self, expression: &str) -> Value {
        let mut answer = self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        assert!(answer.get("exceptionDetails").is_none(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// Waits for a JavaScript condition.
    #[track_caller]
    pub fn until(&mut self, condition: &str) {
        let holds = (0..1200).any(|attempt| {
            std::thread::sleep(std::time::Duration::from_millis(attempt.min(50)));
            self.value(&format!("Boolean({condition})")) == true
        });
        assert!(holds, "never came true: {condition}");
    }

    /// The text of each element that `selector` matches.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = self.value(&format!("[...document.querySelectorAll({selector:?})].map(it => it.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    /// Clicks the first element that matches `selector` and whose text starts with `text`.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        self.value(&format!("{all}.find(it => it.textContent.startsWith({text:?})).click()"));
    }

    /// In the list with this `label`, chooses the entry whose text starts with `text`.
    #[track_caller]
    pub fn choose(&mut self, label: &str, text: &str) {
        self.value(&format!(
            "{{ const list = [...document.querySelectorAll('label')].find(it => it.textContent.startsWith({label:?})).control;
               list.selectedIndex = [...list.options].find(it => it.text.startsWith({text:?})).index;
               list.dispatchEvent(new Event('change')); }}"
        ));
    }

    /// Follows a link, and waits for the view with this title.
    #[track_caller]
    pub fn follow(&mut self, selector: &str, text: &str, view: &str) {
        self.click(selector, text);
        self.wait_for(view);
    }

    /// Waits for the view with this title.
    #[track_caller]
    pub fn wait_for(&mut self, view: &str) {
        self.until(&format!("document.querySelector('[aria-current=true]').textContent == {view:?}"));
    }

    /// Presses a character's key, or one with a name.
    pub fn press(&mut self, key: &str) {
        let text = if key.len() == 1 { key } else { "" };
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key, "text": text }));
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyUp", "key": key }));
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // Chromium ends when its pipe closes.
        drop(self.chromium.stdin.take());
        let _ = self.chromium.wait();
    }
}
