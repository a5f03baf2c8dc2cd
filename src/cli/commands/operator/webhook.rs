//! The flags of `reseat operator` that turn its webhook on.

use std::net::{IpAddr, SocketAddr};

use hyper::Uri;
use tokio::net::TcpListener;

use crate::{cli::error::Error, engine::WebhookAddress, names::is_namespace_name, operator::WebhookOptions};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[command(group = clap::ArgGroup::new("webhook_address").requires("webhook_listen"))]
pub struct WebhookFlags {
    /// Where to serve the webhooks that `interceptEvictions` and `placement.steering: Nominate` need [default: none]
    #[arg(long, value_name = "ADDR", requires = "webhook_address")]
    webhook_listen: Option<SocketAddr>,
    /// The URL at which the API server reaches the webhook, such as https://127.0.0.1:9443
    #[arg(long, value_name = "URL", group = "webhook_address", value_parser = https_url)]
    webhook_url: Option<String>,
    /// In place of the URL: a Service in the operator's namespace, with the same port as --webhook-listen
    #[arg(long, value_name = "NAME", group = "webhook_address", value_parser = service_name)]
    webhook_service: Option<String>,
    /// The address at which a standby reaches this replica's webhook [default: that of --webhook-listen]
    #[arg(long, value_name = "IP", requires = "webhook_listen")]
    webhook_peer_ip: Option<IpAddr>,
}

impl WebhookFlags {
    /// None without the flags.
    pub async fn listen(&self) -> Result<Option<WebhookOptions>, Error> {
        let Some(address) = self.webhook_listen else {
            return Ok(None);
        };
        let (listener, bound) = bind(address).await?;
        let service = || WebhookAddress::Service {
            name: self.webhook_service.clone().unwrap_or_default(),
            port: bound.port(),
        };
        let peer_ip = self.webhook_peer_ip.unwrap_or(bound.ip());
        Ok(Some(WebhookOptions {
            listener,
            address: self.webhook_url.clone().map_or_else(service, WebhookAddress::Url),
            peer_address: (!peer_ip.is_unspecified()).then(|| SocketAddr::new(peer_ip, bound.port())),
        }))
    }
}

/// Also returns the address that was bound, which differs if its port was 0.
pub async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let unusable = |source| Error::Listen { address, source };
    let listener = TcpListener::bind(address).await.map_err(unusable)?;
    let bound = listener.local_addr().map_err(unusable)?;
    Ok((listener, bound))
}

/// The API server's own rules for a webhook's URL.
fn https_url(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let has_host = |url: Uri| url.scheme_str() == Some("https") && url.host().is_some_and(|host| !host.is_empty());
    (text.parse().is_ok_and(has_host) && !text.contains(['?', '#', '@']))
        .then(|| text.to_owned())
        .ok_or("expected a URL such as https://127.0.0.1:9443, without a user, a query or a fragment")
}

fn service_name(text: &str) -> Result<String, &'static str> {
    // Both kinds of name are DNS labels.
    (is_namespace_name(text.trim()).then(|| text.trim().to_owned()))
        .ok_or("a Service's name has only lower-case letters, digits and hyphens")
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::WebhookFlags;

    #[derive(Parser)]
    struct WebhookLine {
        #[command(flatten)]
        _flags: WebhookFlags,
    }

    fn refusal(flags: &str) -> Option<String> {
        let arguments = ["operator"].into_iter().chain(flags.split_whitespace());
        WebhookLine::try_parse_from(arguments)
            .err()
            .map(|error| error.to_string())
    }

    #[test]
    fn flags_that_the_api_server_could_not_use_are_refused_with_the_cause() {
        let listen = "--webhook-listen 127.0.0.1:9443";
        assert_eq!(refusal(&format!("{listen} --webhook-url https://127.0.0.1:9443")), None);
        assert_eq!(refusal(&format!("{listen} --webhook-service reseat-webhook")), None);
        for (flags, cause) in [
            (listen.to_owned(), "--webhook-url"),
            ("--webhook-url https://127.0.0.1:9443".to_owned(), "--webhook-listen"),
            (
                format!("{listen} --webhook-url http://127.0.0.1:9443"),
                "such as https://",
            ),
            (format!("{listen} --webhook-url https://127.0.0.1/?a=b"), "a query"),
            (format!("{listen} --webhook-service Reseat"), "lower-case"),
            (
                format!("{listen} --webhook-service a --webhook-url https://a"),
                "cannot be used with",
            ),
        ] {
            let message = refusal(&flags).unwrap_or_default();
            assert!(message.contains(cause), "{flags}: {message}");
        }
    }
}
