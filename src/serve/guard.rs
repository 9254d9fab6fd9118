//! Only the playground's own page gets in, and only with a request of a sensible size.

use std::io::Read;

use serde::de::DeserializeOwned;
use tiny_http::Request;

const BODY_MIB: usize = 2;

/// Why a request gets no result.
#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub message: String,
}

impl Refusal {
    pub fn new(status: u16, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn bad_input(message: impl ToString) -> Self {
        Self::new(400, message)
    }

    pub fn not_found() -> Self {
        Self::new(404, "The playground has nothing at this address.")
    }
}

/// The body of a request that may be answered.
pub fn admit(request: &mut Request) -> Result<Vec<u8>, Refusal> {
    let header = |name| {
        let found = request.headers().iter().find(|header| header.field.equiv(name));
        found.map(|header| header.value.as_str())
    };
    // Another site can point its own name at 127.0.0.1, or have a browser post here.
    let host = header("Host").filter(|host| is_loopback(host));
    let is_own = |host| header("Origin").is_none_or(|origin| origin == format!("http://{host}"));
    if !host.is_some_and(is_own) {
        return Err(Refusal::new(403, "The playground answers only its own page, on localhost."));
    }

    let most = BODY_MIB << 20;
    let mut body = Vec::new();
    let mut reader = request.as_reader().take(most as u64 + 1);
    reader.read_to_end(&mut body).map_err(Refusal::bad_input)?;
    if body.len() > most {
        let advice = format!("The playground takes up to {BODY_MIB} MiB; use `skewsim run`.");
        return Err(Refusal::new(413, advice));
    }
    Ok(body)
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(Refusal::bad_input)
}

/// On any port, since a tunnel may forward one to another.
fn is_loopback(host: &str) -> bool {
    let (name, port) = host.split_once(':').unwrap_or((host, "80"));
    ["127.0.0.1", "localhost"].contains(&name) && port.parse::<u16>().is_ok()
}
