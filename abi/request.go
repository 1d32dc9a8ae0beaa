package abi

// A Request is what a sink or a source asks the host to send. The host adds it to the URL and the headers
// of the connector's config, and escapes each of its texts. So no text can change the origin, or become anything but text.
type Request struct {
	// Method is POST in a sink and GET in a source, when it is empty.
	Method string
	// Path holds segments, which go after the path of the configured URL. None may be empty, "." or "..".
	Path []string
	// Query goes after the configured URL's query.
	Query []Pair
	// Link takes the place of the configured URL's path and query. It is a URL that the server has given,
	// such as that of the next page. It may be relative, and must be within the origin.
	Link string
	// Headers cannot include Host, Authorization, or one that is about the connection. A header of the config wins.
	Headers []Pair
	// Body holds the parts of the body. A string or bytes is sent as it is, and any other value as JSON.
	Body []Value
	// Variables has a string for each of [Settings.Variables]. A null leaves out the query parameter or the header that the variable is in.
	Variables []Value
	// Key orders a sink's requests: those with the same key are never in flight together. Without it, the record's key in Kafka does.
	Key []byte
}

// A Pair is a query parameter or a header.
type Pair struct{ Name, Value string }

// AppendTo adds the request to b, as a value.
func (r *Request) AppendTo(b *Builder) {
	start := b.Open(KindMap)
	b.text("method", r.Method)
	list(b, "path", r.Path, String)
	b.pairs("query", r.Query)
	b.text("link", r.Link)
	b.pairs("headers", r.Headers)
	list(b, "body", r.Body, same)
	list(b, "variables", r.Variables, same)
	if r.Key != nil {
		b.String("key")
		b.Bytes(KindBytes, r.Key)
	}
	b.Close(start)
}

// DecodeRequest reads a request from a well-formed value, into which its Body, Variables and Key point.
func DecodeRequest(v Value) (r Request) {
	for name, field := range v.Entries() {
		switch string(name.Bytes()) {
		case "method":
			r.Method = field.Text()
		case "path":
			r.Path = texts(field)
		case "query":
			r.Query = decodePairs(field)
		case "link":
			r.Link = field.Text()
		case "headers":
			r.Headers = decodePairs(field)
		case "body":
			r.Body = items(field)
		case "variables":
			r.Variables = items(field)
		case "key":
			r.Key = field.Bytes()
		}
	}
	return r
}

// A Response is the server's answer to a request.
type Response struct {
	// Method is that of the request.
	Method string
	Status int
	// Headers have their names in lower case. Those that carry a login are left out.
	Headers []Pair
	Body    []byte
	// Document is the body as a value, if [Traits.ReadsJSON] is set. It is null if the body is empty, or is an error's and not JSON.
	Document Value
}

// Header returns the first header with a name, which must be in lower case. It returns "" if there is none.
func (r *Response) Header(name string) string {
	for _, h := range r.Headers {
		if h.Name == name {
			return h.Value
		}
	}
	return ""
}

// AppendTo adds the response to b, as a value.
func (r *Response) AppendTo(b *Builder) {
	start := b.Open(KindMap)
	b.text("method", r.Method)
	b.number("status", int64(r.Status))
	b.pairs("headers", r.Headers)
	b.String("body")
	b.Bytes(KindBytes, r.Body)
	b.Field("document", r.Document)
	b.Close(start)
}

// DecodeResponse reads a response from a well-formed value, into which its Body and Document point.
func DecodeResponse(v Value) Response {
	return Response{
		Method:   v.Field("method").Text(),
		Status:   int(v.Field("status").Int()),
		Headers:  decodePairs(v.Field("headers")),
		Body:     v.Field("body").Bytes(),
		Document: v.Field("document"),
	}
}

// pairs adds an entry to an open map, unless there are no pairs. It holds an array of names and values, which alternate.
func (b *Builder) pairs(name string, pairs []Pair) {
	if len(pairs) == 0 {
		return
	}
	b.String(name)
	start := b.Open(KindArray)
	for _, p := range pairs {
		b.String(p.Name)
		b.String(p.Value)
	}
	b.Close(start)
}

func decodePairs(array Value) (pairs []Pair) {
	all := texts(array)
	for i := 0; i+1 < len(all); i += 2 {
		pairs = append(pairs, Pair{all[i], all[i+1]})
	}
	return pairs
}
