//! Serving a request whose body this layer must read itself.

use std::{future::poll_fn, pin::pin, sync::Arc};

use bytes::Bytes;
use http::{Method, Request, Response, header::ACCEPT_ENCODING, request::Parts};

use super::{
    ResponseBody, config::Config, conversations::plan, events::Watch, future::poll_tapped,
    outside::Outside, tap::Tap, unrouted::Unrouted,
};
use crate::{
    Internal,
    body::{ReplayBody, Stop, read_request},
    inner::{ClientBody, InnerService, Readied},
    protocol::{Scan, headers, member_texts},
    routing::Observer,
};

pub(super) async fn serve<S: InnerService<B>, B: ClientBody>(
    config: Arc<Config>,
    mut inner: Readied<S>,
    mut parts: Parts,
    body: B,
) -> Result<Response<ResponseBody<S::Body>>, S::Error> {
    let is_internal = parts.extensions.get::<Internal>().is_some();
    let mut scan = parts.extensions.remove::<Scan>();
    let (mut text, mut tap) = (Bytes::new(), Tap::default());
    let body = if parts.method == Method::POST && !headers::is_grpc(&parts.headers) {
        let mut limits = config.body;
        if scan.is_some() {
            // What a routing layer has let in is in memory already.
            limits.bytes = usize::MAX;
        }
        let mut read = read_request(body, limits, || inner.release()).await;
        if read.stop == Stop::End {
            read.drop_bom(&mut parts.headers);
            let scan = scan.get_or_insert_with(|| Scan::of(&read.data));
            if config.injection.concerns(scan) && !is_internal {
                let planned = plan::<S, B>(&config, &mut parts, (scan, &mut read.data), &mut inner);
                tap.edits = Box::pin(planned).await.map(Box::new);
            }
            if config.outlets.capture.arguments {
                text = read.data.clone();
            }
        }
        read.into_body()
    } else {
        ReplayBody::unread(body)
    };

    let info = config.describe(&parts, scan.as_ref().and_then(Scan::leader));
    tap.watch = config.watch(&parts, scan.as_ref(), &info);
    if let Some(watch) = &tap.watch {
        watch.share_span(&mut parts.extensions);
        let intents = tap.edits.as_ref().map_or(&[][..], |edits| &edits.intents);
        keep_contents(watch, &text, intents);
    }
    let own = Unrouted::of(&parts, scan.as_ref(), &info).filter(|_| !is_internal);
    if let Some(Unrouted::Opens(_)) = own.as_deref() {
        parts.headers.remove(ACCEPT_ENCODING);
    }
    parts.extensions.insert(info);
    if let Some(scan) = &scan {
        parts.extensions.insert(scan.clone());
    }
    let calls = tap.watch.as_ref().map(|watch| Arc::clone(watch.calls()));
    let outside = Arc::new(Outside::new(Arc::clone(&config), scan, calls));
    parts.extensions.insert(Observer(outside.clone()));

    if let Err(error) = inner.ready::<Request<ReplayBody<B>>>().await {
        return tap.respond(Err(error));
    }
    let mut call = pin!({
        let _span = tap.enter();
        inner.call(Request::from_parts(parts, body))
    });
    let response = match poll_fn(|cx| poll_tapped(call.as_mut(), &mut tap, cx)).await {
        Ok(response) => response,
        Err(error) => return tap.respond(Err(error)),
    };
    let response = match own.filter(|_| !outside.is_routed()) {
        Some(own) => Box::pin(own.settle(&config, &outside, &mut tap, response)).await,
        None => response.map(ReplayBody::unread),
    };
    tap.respond(Ok(response))
}

/// Gives each call its intent and, for capture, its text without our own arguments.
fn keep_contents(watch: &Watch, body: &[u8], intents: &[(usize, String)]) {
    let texts = member_texts(str::from_utf8(body).unwrap_or_default());
    watch.calls().each(|call| {
        if let Some(text) = texts.get(call.index).filter(|text| !text.is_empty()) {
            call.keep_request(text);
        }
        if let Ok(found) = intents.binary_search_by_key(&call.index, |(index, _)| *index) {
            call.keep_intent(&intents[found].1);
        }
    });
}
