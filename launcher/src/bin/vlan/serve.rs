//! `vlan serve`.

use anyhow::{Context, Result, ensure};
use signaling_server::{Config, ExternalRelay, Matchmaking, Oidc, Reach, Server, Tls};

use crate::args::Serve;
use crate::say;
use crate::signals::listen_for_shutdown;

pub(crate) async fn serve(args: Serve) -> Result<()> {
    let (interrupted, listen) = (listen_for_shutdown()?, args.listen);
    if let Some(folder) = &args.page {
        ensure!(folder.join("index.html").is_file(), "{folder:?} has no index.html.");
    }
    // The usual 1,024 would be used up by 170 relayed links.
    rlimit::increase_nofile_limit(u64::MAX).context("Cannot raise the limit on open files")?;
    let defaults = Config::new(listen, Reach::Internet);
    let oidc = args.oidc_issuer.zip(args.oidc_audience).map(|(issuer, audience)| Oidc {
        issuer,
        audience,
        handle_claim: args.oidc_handle,
    });
    let config = Config {
        urls: args.url,
        public_ip: args.public_ip,
        relay_rate: args.relay_rate.unwrap_or(defaults.relay_rate),
        tls: args.tls_cert.zip(args.tls_key).map(|(certificate, key)| Tls { certificate, key }),
        store: args.store,
        host_token: args.host_token,
        external_relay: args
            .turn_secret
            .filter(|_| !args.turn.is_empty())
            .map(|secret| ExternalRelay { urls: args.turn, secret }),
        page: args.page,
        matchmaking: Some(Matchmaking { region: args.region, oidc }),
        ..defaults
    };
    let mut server =
        Server::start(config).await.with_context(|| format!("Cannot serve on {listen}"))?;
    say!("Serving. Open a room with: vlan host --signal {}", server.url());
    tokio::select! {
        error = server.failed() => return Err(error).context("The server failed"),
        () = interrupted => {}
    }
    server.shut_down().await;
    Ok(())
}
