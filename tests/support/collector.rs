//! Stands in for PostHog or an OTLP collector, and keeps the JSON that is posted to it.

use std::io::Read;

use axum::{Router, body::Bytes};
use http::{HeaderMap, StatusCode, Uri};
use serde_json::Value;
use tokio::sync::watch;

use super::{server::serve, within};

#[derive(Clone, Debug)]
pub struct Post {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Post {
    /// The events of a PostHog batch.
    pub fn batch(&self) -> &[Value] {
        self.body["batch"].as_array().unwrap()
    }
}

pub struct Collector {
    /// `http://ADDR`
    pub base: String,
    posts: watch::Receiver<Vec<Post>>,
}

impl Collector {
    pub async fn start() -> Self {
        Self::answering(|_, _| Some(200)).await
    }

    /// `status` is given each post and how many came before it. `None` never answers.
    pub async fn answering(status: fn(&Post, usize) -> Option<u16>) -> Self {
        let (sender, posts) = watch::channel(Vec::new());
        let collect = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let mut json = body.to_vec();
            if headers.contains_key("content-encoding") {
                json.clear();
                let mut gzip = flate2::read::GzDecoder::new(&body[..]);
                gzip.read_to_end(&mut json).unwrap();
            }
            let post = Post {
                path: uri.path().to_owned(),
                headers,
                body: serde_json::from_slice(&json).unwrap(),
            };
            let status = status(&post, sender.borrow().len());
            sender.send_modify(|posts| posts.push(post));
            match status {
                Some(status) => (StatusCode::from_u16(status).unwrap(), "{}"),
                None => std::future::pending().await,
            }
        };
        let url = serve(Router::new().fallback(collect)).await;
        let base = url.trim_end_matches("/mcp").to_owned();
        Self { base, posts }
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.borrow().clone()
    }

    pub async fn first_post(&self) -> Post {
        let mut posts = self.posts.clone();
        let posts = within("a post", posts.wait_for(|posts| !posts.is_empty())).await;
        posts.unwrap()[0].clone()
    }

    /// The events of every PostHog batch so far.
    pub fn events(&self) -> Vec<Value> {
        let posts = self.posts();
        posts.iter().flat_map(Post::batch).cloned().collect()
    }
}
