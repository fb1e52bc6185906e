//! A command's side of the control API.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use signaling::http::client_for;
use tokio::time::timeout;

use super::{Action, Address, View};
use crate::home::{Home, NO_ROOM};
use crate::run::CODE_PAGE_TIMEOUT;

const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Client {
    address: Address,
    home: Home,
}

impl Client {
    pub(crate) fn connect(home: &Home) -> Result<Self> {
        Ok(Self::connect_to(Address::of(home)?, home))
    }

    /// For a program that may be in no room.
    pub(crate) fn connect_to(address: Address, home: &Home) -> Self {
        Self { address, home: home.clone() }
    }

    pub(crate) async fn act(&self, action: Action) -> Result<View> {
        self.send_request(action).await
    }

    pub(crate) async fn send_request<T: DeserializeOwned>(&self, action: Action) -> Result<T> {
        let Address { url, token } = &self.address;
        let is_launch = matches!(action, Action::Launch { .. });
        let request_timeout = if is_launch { PATIENCE + CODE_PAGE_TIMEOUT } else { PATIENCE };
        let request = client_for(url)?.post(url.clone()).bearer_auth(token).json(&action);
        let request = request.timeout(request_timeout);
        let response = match request.send().await {
            Err(error) if error.is_timeout() => {
                bail!("The room is slow to answer. See `vlan status` for what took effect.")
            }
            response => response.ok().context(NO_ROOM)?,
        };
        if !response.status().is_success() {
            bail!(response.text().await?);
        }
        Ok(response.json().await?)
    }

    /// Returns once the member has gone, so that another can start at once.
    pub(crate) async fn leave(&self) -> Result<()> {
        // The member may end before it has answered.
        let _ = self.act(Action::Leave).await;
        let gone = async {
            while self.home.is_claimed()? {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            Ok(())
        };
        timeout(PATIENCE, gone).await.ok().context("The room did not close in time.")?
    }
}
