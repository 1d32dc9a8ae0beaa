//! The HTTP requests that a sink or a source asks the host to send, and their responses.

use crate::{Value, ValueBuf};

/// What a sink or a source asks the host to send. The host adds it to the URL and the headers of the connector's
/// config, and escapes each of its texts. So no text can change the origin, or become anything but text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    method: String,
    path: Vec<String>,
    /// Names and values alternate in the query, and in the headers.
    query: Vec<String>,
    headers: Vec<String>,
    link: String,
    body: Vec<ValueBuf>,
    variables: Vec<ValueBuf>,
    key: Option<ValueBuf>,
}

impl Request {
    /// Makes a request for the configured URL, with no body. It is a POST in a sink, and a GET in a source.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the method.
    pub fn method(self, method: impl Into<String>) -> Self {
        Request { method: method.into(), ..self }
    }

    /// Adds segments after the path of the configured URL. None may be empty, `.` or `..`.
    pub fn path(mut self, segments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.path.extend(segments.into_iter().map(Into::into));
        self
    }

    /// Adds a parameter after the configured URL's query.
    pub fn query(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.query.extend([name.into(), value.into()]);
        self
    }

    /// Replaces the configured URL's path and query with a URL that the server has given, such as that of the next
    /// page. It may be relative, and must be within the origin. The request's own path and query are not used.
    pub fn link(self, url: impl Into<String>) -> Self {
        Request { link: url.into(), ..self }
    }

    /// Adds a header. It cannot be `Host`, `Authorization`, `Cookie`, or one that is about the connection.
    /// A header of the config wins.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.extend([name.into(), value.into()]);
        self
    }

    /// Adds a part to the body. A string or bytes is sent as it is, and any other value as JSON.
    /// Only the latter makes `application/json` the default `Content-Type`.
    pub fn body(mut self, part: impl Into<ValueBuf>) -> Self {
        self.body.push(part.into());
        self
    }

    /// Gives a string for each of [`Settings::variables`](crate::Settings::variables), in their order.
    /// A null leaves out the query parameter or the header that the variable is in.
    pub fn variables(self, values: impl IntoIterator<Item = impl Into<ValueBuf>>) -> Self {
        Request { variables: values.into_iter().map(Into::into).collect(), ..self }
    }

    /// Orders a sink's requests: those with the same key are never in flight together.
    /// Without it, the record's key in Kafka does.
    pub fn key(self, key: impl AsRef<[u8]>) -> Self {
        Request { key: Some(key.as_ref().into()), ..self }
    }

    /// Leaves out what is empty, because the host tells a missing body or key from an empty one.
    pub(crate) fn encode(self) -> ValueBuf {
        let entries = [
            ("method", text(self.method)),
            ("path", list(self.path)),
            ("query", list(self.query)),
            ("link", text(self.link)),
            ("headers", list(self.headers)),
            ("body", list(self.body)),
            ("variables", list(self.variables)),
            ("key", self.key),
        ];
        ValueBuf::map(entries.into_iter().filter_map(|(name, value)| Some((name, value?))))
    }
}

fn text(text: String) -> Option<ValueBuf> {
    (!text.is_empty()).then(|| text.into())
}

fn list(items: Vec<impl Into<ValueBuf>>) -> Option<ValueBuf> {
    (!items.is_empty()).then(|| ValueBuf::array(items))
}

/// The server's answer to a request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response<'a> {
    /// The method of the request.
    pub method: &'a str,
    /// The HTTP status.
    pub status: u16,
    /// The names, in lower case, and the values of the headers. Those that carry a login are left out.
    pub headers: Vec<(&'a str, &'a str)>,
    /// The body as it came.
    pub body: &'a [u8],
    /// The body as a value, for a sink or a source that has called `reads_json`.
    /// It is null if the body is empty, or is an error's and not JSON.
    pub document: &'a Value,
}

impl<'a> Response<'a> {
    /// Returns the value of the first header with that name, in any case.
    pub fn header(&self, name: &str) -> Option<&'a str> {
        self.headers.iter().find(|header| header.0.eq_ignore_ascii_case(name)).map(|header| header.1)
    }

    pub(crate) fn decode(response: &'a Value) -> Self {
        let mut texts = response.field("headers").items().map(|text| text.as_str().unwrap_or_default());
        Response {
            method: response.field("method").as_str().unwrap_or_default(),
            status: response.field("status").as_i64().unwrap_or_default() as u16,
            headers: std::iter::from_fn(|| Some((texts.next()?, texts.next()?))).collect(),
            body: response.field("body").as_bytes().unwrap_or_default(),
            document: response.field("document"),
        }
    }
}

/// The default is an empty response with the status 200, from which a unit test can start.
impl Default for Response<'_> {
    fn default() -> Self {
        Response { method: "GET", status: 200, headers: Vec::new(), body: &[], document: Value::NULL }
    }
}
