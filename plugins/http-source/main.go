// Command http-source is the connector that polls a JSON API, and makes a record of each new item.
// It takes the configs of castorm's HTTP source. docs/http-source.md describes it.
package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

const (
	topicSetting     = "kafka.topic"
	methodSetting    = "http.request.method"
	templatesSetting = "http.request.template.factory"
	initialSetting   = "http.offset.initial"

	timerSetting    = "http.timer"
	intervalSetting = "http.timer.interval.millis"
	catchUpSetting  = "http.timer.catchup.interval.millis"

	parserSetting  = "http.response.parser"
	processSetting = "http.response.policy.codes.process"
	skipSetting    = "http.response.policy.codes.skip"

	listSetting         = "http.response.list.pointer"
	listOptionalSetting = "http.response.list.optional"
	directionSetting    = "http.response.list.order.direction"
	filterSetting       = "http.record.filter.factory"

	valueSetting            = "http.response.record.pointer"
	propertiesSetting       = "http.response.record.offset.pointer"
	keyPointerSetting       = "http.response.record.key.pointer"
	timestampPointerSetting = "http.response.record.timestamp.pointer"

	timestampParserSetting = "http.response.record.timestamp.parser"
	delegateSetting        = timestampParserSetting + ".delegate"
	patternSetting         = timestampParserSetting + ".pattern"
	zoneSetting            = timestampParserSetting + ".zone"
	regexSetting           = timestampParserSetting + ".regex"
	regexDelegateSetting   = regexSetting + ".delegate"

	mapperSetting     = "http.response.record.mapper"
	keyFieldSetting   = "http.record.schema.key.property.name"
	valueFieldSetting = "http.record.schema.value.property.name"

	cursorSetting     = "http.response.next.cursor.pointer"
	keepCursorSetting = "http.response.next.cursor.keep"
	nextURLSetting    = "http.response.next.url.pointer"
	linkSetting       = "http.response.next.link"
	moreSetting       = "http.response.next.more.pointer"
)

// The classes that castorm's settings name. Here each stands for a behaviour.
const (
	castorm = "com.github.castorm.kafka.connect."

	adaptableTimer = castorm + "timer.AdaptableIntervalTimer"
	fixedTimer     = castorm + "timer.FixedIntervalTimer"

	compatibleTemplates = castorm + "http.request.template.freemarker.BackwardsCompatibleFreeMarkerTemplateFactory"
	freeMarkerTemplates = castorm + "http.request.template.freemarker.FreeMarkerTemplateFactory"
	noTemplates         = castorm + "http.request.template.NoTemplateFactory"

	policyParser = castorm + "http.response.PolicyHttpResponseParser"
	plainParser  = castorm + "http.response.KvHttpResponseParser"

	offsetFilter    = castorm + "http.record.OffsetRecordFilterFactory"
	timestampFilter = castorm + "http.record.OffsetTimestampRecordFilterFactory"
	noFilter        = castorm + "http.record.PassthroughRecordFilterFactory"

	structMapper = castorm + "http.record.SchemedKvSourceRecordMapper"
	stringMapper = castorm + "http.record.StringKvSourceRecordMapper"

	millisOrDelegateParser = castorm + "http.response.timestamp.EpochMillisOrDelegateTimestampParser"
	millisParser           = castorm + "http.response.timestamp.EpochMillisTimestampParser"
	patternParser          = castorm + "http.response.timestamp.DateTimeFormatterTimestampParser"
	nattyParser            = castorm + "http.response.timestamp.NattyTimestampParser"
	regexParser            = castorm + "http.response.timestamp.RegexTimestampParser"
)

const (
	maxIntervalMillis = 31 * 24 * 60 * 60 * 1000
	connectionsDoc    = "Has no effect. `http.timeout` limits a whole request, and an idle connection is closed after 30 seconds."
)

// classSetting declares a setting that names one of some classes. The first is its default.
func classSetting(name, doc string, classes ...string) abi.Setting {
	return abi.Setting{Name: name, Default: classes[0], Choices: classes, Doc: doc}
}

// fixedClass declares a setting that may only name the one class that castorm has for it.
func fixedClass(name, class string) abi.Setting {
	return abi.Setting{Name: name, Choices: []string{castorm + class}, Doc: "Has no effect. No other class can take this one's place."}
}

var provider = guest.Provider{
	Role:           abi.Source,
	Types:          []string{castorm + "http.HttpSourceConnector", "HttpSourceConnector", "HttpSource"},
	Doc:            "Polls a JSON API, and makes a record of each item that it has not seen.",
	FillsVariables: true,
	Settings: []abi.Setting{
		{Name: topicSetting, Required: true, Doc: "The topic that the records go to."},
		{Name: methodSetting, Default: "GET", Choices: []string{"GET", "HEAD", "POST", "PUT", "PATCH"}, Doc: "The method of each request."},
		{Name: initialSetting, Doc: "The offset of the first request, as `name=value, name=value`. A `timestamp` is in ISO 8601."},
		classSetting(templatesSetting, "Whether a variable may leave out `offset.`, must have it, or is refused.", compatibleTemplates, freeMarkerTemplates, noTemplates),

		classSetting(timerSetting, "Whether the source uses the second interval while it catches up.", adaptableTimer, fixedTimer),
		{Name: intervalSetting, Type: abi.TypeInt, Default: "60000", Max: maxIntervalMillis, Doc: "The wait between polls."},
		{Name: catchUpSetting, Type: abi.TypeInt, Default: "30000", Max: maxIntervalMillis, Doc: "The wait after a poll whose new items are all older than the interval, if that is shorter."},

		classSetting(parserSetting, "Whether the two lists of statuses count. Without them, 200 to 299 are processed.", policyParser, plainParser),
		{Name: processSetting, Type: abi.TypeList, Default: "200..299", Doc: "The statuses whose responses have items, such as `200..205, 207`."},
		{Name: skipSetting, Type: abi.TypeList, Default: "300..399", Doc: "The statuses whose responses are passed over."},

		{Name: listSetting, Default: "/", Doc: "The JSON Pointer to a response's array of items. Any other value there is one item, and null is none."},
		{Name: listOptionalSetting, Type: abi.TypeBoolean, Default: "false", Doc: "Whether a response may lack that array, for an API that leaves out an empty one."},
		{Name: directionSetting, Default: implicit, Choices: []string{implicit, "ASC", descending}, Doc: "Whether the oldest item comes first (ASC) or last (DESC). With IMPLICIT, the timestamps say."},
		classSetting(filterSetting, "Whether to drop the items that have been seen. The first two classes do the same.", offsetFilter, timestampFilter, noFilter),

		{Name: valueSetting, Default: "/", Doc: "The JSON Pointer, within an item, to the record's value."},
		{Name: propertiesSetting, Doc: "The offset's properties, each with a JSON Pointer within an item, as `key=/id, timestamp=/updated`. These two also become the record's."},
		{Name: keyPointerSetting, Type: abi.TypeList, Doc: "The JSON Pointers whose values, joined with +, are the key. It takes the place of the property `key`."},
		{Name: timestampPointerSetting, Doc: "The JSON Pointer to the timestamp. It takes the place of the property `timestamp`."},

		classSetting(timestampParserSetting, "How a timestamp is read.", millisOrDelegateParser, millisParser, patternParser, nattyParser, regexParser),
		classSetting(delegateSetting, "How a timestamp is read that is not a number of milliseconds.", patternParser, nattyParser, regexParser),
		{Name: patternSetting, Doc: "The timestamps' pattern, in the letters of Java's DateTimeFormatter. When not given, ISO 8601 and RFC 1123 are read."},
		{Name: zoneSetting, Default: "UTC", Doc: "The zone of a timestamp that names none, such as `Europe/Paris` or `+02:00`."},
		{Name: regexSetting, Doc: "For RegexTimestampParser, the regular expression whose first group is the timestamp."},
		classSetting(regexDelegateSetting, "How the text of that group is read.", patternParser, millisOrDelegateParser, millisParser, nattyParser),

		classSetting(mapperSetting, "Whether the key and the value are structs or strings.", structMapper, stringMapper),
		{Name: keyFieldSetting, Default: "key", Doc: "The name of the structs' field for the key."},
		{Name: valueFieldSetting, Default: "value", Doc: "The name of the struct's field for the value."},

		{Name: cursorSetting, Doc: "The JSON Pointer to the cursor of the next page. Put `${" + cursorVariable + "}` where the request takes it."},
		{Name: keepCursorSetting, Type: abi.TypeBoolean, Default: "false", Doc: "Whether a poll starts at the last cursor or URL that the server has given, as with a feed of changes."},
		{Name: nextURLSetting, Doc: "The JSON Pointer to the URL of the next page."},
		{Name: linkSetting, Type: abi.TypeBoolean, Doc: "Whether to follow the Link header's `next`. When not given, it is followed if items have timestamps and no pointer leads to the next page."},
		{Name: moreSetting, Doc: "The JSON Pointer to a boolean that is false on the last page, for an API that gives a cursor there too."},

		{Name: "http.client.connection.timeout.millis", Type: abi.TypeInt, Doc: connectionsDoc},
		{Name: "http.client.connection.ttl.millis", Type: abi.TypeInt, Doc: connectionsDoc},
		{Name: "http.client.max-idle", Type: abi.TypeInt, Doc: connectionsDoc},
		{
			Name: "http.auth", Choices: []string{castorm + "http.auth.ConfigurableHttpAuthenticator", castorm + "http.auth.BasicHttpAuthenticator", castorm + "http.auth.NoneHttpAuthenticator"},
			Doc: "Has no effect. `http.auth.type` and the login's own settings decide.",
		},
		fixedClass("http.client", "http.client.okhttp.OkHttpClient"),
		fixedClass("http.request.factory", "http.request.template.TemplateHttpRequestFactory"),
		fixedClass("http.response.policy", "http.response.StatusCodeHttpResponsePolicy"),
		fixedClass("http.response.policy.parser", "http.response.KvHttpResponseParser"),
		fixedClass("http.response.record.parser", "http.response.jackson.JacksonKvRecordHttpResponseParser"),
		fixedClass("http.record.sorter", "http.record.OrderDirectionSourceRecordSorter"),
	},
	New: func(s abi.Settings) (guest.Stage, error) {
		source, err := newSource(s)
		return source.Stage(), err
	},
}

func init() { guest.Register("http-source", "1.0.0", provider) }

// A reactor module never runs main.
func main() {}
