package config

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/lookup"
	"github.com/ferrule-connect/ferrule/internal/httpapi"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	lookupsSetting = "lookups"
	maxLookups     = 64
	// maxLookupResponse is the default for http.response.max.bytes in a lookup, which holds many responses at once.
	maxLookupResponse = "1048576"
)

// keyAsVariable turns {key} into a variable, unless it is one already.
var keyAsVariable = strings.NewReplacer("${key}", "${key}", "{key}", "${key}")

// These are the settings that have no effect in a lookup with a URL, and in one with a topic.
var (
	inertWithURL   = []string{"key.converter", "value.converter", httpapi.URLSetting, httpapi.RequestURLSetting, httpapi.NodesSetting}
	inertWithTopic = []string{"cache.ttl.ms", "max.in.flight.requests"}
)

// LookupSettings are those under lookups.NAME. A lookup with a URL also takes those of [httpapi.Settings] there.
var LookupSettings = []abi.Setting{
	{Name: "topic", Doc: "The topic whose latest value for each key is the answer."},
	{Name: "key.converter", Doc: "The converter for that topic's keys; the connector's when it is not set."},
	{Name: "value.converter", Doc: "The converter for that topic's values; the connector's when it is not set."},
	{Name: "url", Doc: "In place of a topic, the URL that answers in JSON. `{key}` stands for the key, in its path or its query."},
	{Name: "max.bytes", Type: abi.TypeInt, Default: "67108864", Min: 0, Max: math.MaxInt64, Doc: "The memory for the table or the cache, on each worker. A table that needs more fails the task."},
	{Name: "cache.ttl.ms", Type: abi.TypeInt, Default: "60000", Min: 0, Max: math.MaxInt64, Doc: "For how long a URL's answer is used again. 0 asks for each batch."},
	{Name: "max.in.flight.requests", Type: abi.TypeInt, Default: "8", Min: 1, Max: 1024, Doc: "The most requests that one task has open at that URL."},
}

func (p *classParser) parseLookups(names []string) {
	if len(names) > maxLookups {
		p.problems.Errorf(lookupsSetting, "lists %d names, but may have at most %d", len(names), maxLookups)
		return
	}
	p.spec.Lookups = lookup.Set{}
	var prefixes []string
	for _, name := range names {
		prefix := lookupsSetting + "." + name + "."
		if slices.Contains(prefixes, prefix) {
			p.problems.Errorf(lookupsSetting, "lists %q twice", name)
			continue
		}
		prefixes = append(prefixes, prefix)
		p.spec.Lookups[name] = p.parseLookup(name, prefix)
	}
	for _, name := range slices.Sorted(maps.Keys(p.raw)) {
		if strings.HasPrefix(name, lookupsSetting+".") && !matches(name, prefixes) {
			p.problems.Warnf(name, "is ignored, as its name is not listed in %s", lookupsSetting)
		}
	}
}

func (p *classParser) parseLookup(name, prefix string) (l lookup.Lookup) {
	section := settings.Section(p.raw, prefix)
	s, problems := settings.Parse(LookupSettings, section)
	known, sections, inert := LookupSettings, converterPrefixes(""), inertWithTopic
	switch hasTopic, hasURL := s.String("topic") != "", s.String("url") != ""; {
	case hasURL && !hasTopic:
		l = p.parseAPILookup(name, prefix, s, section, &problems)
		known, sections, inert = slices.Concat(LookupSettings, httpapi.Settings), httpapi.Prefixes, inertWithURL
	case hasTopic && !hasURL:
		l = p.parseTopicLookup(name, s, section, &problems)
	default:
		problems.Errorf("topic", "a lookup needs either this or %surl, and cannot have both", prefix)
		l = &lookup.Topic{} // It never runs, and a stage that names it has no problem of its own.
	}
	p.c.notePasswords(known, section)
	knownNames := settings.Names("", known)
	for _, given := range slices.Sorted(maps.Keys(section)) {
		switch {
		case slices.Contains(inert, given):
			problems.Warnf(given, "has no effect in this kind of lookup")
		case !slices.Contains(knownNames, given) && !matches(given, sections):
			problems.Unknown(given, knownNames)
		}
	}
	p.problems.Add(problems.Under(prefix)...)
	return l
}

func (p *classParser) parseTopicLookup(name string, s abi.Settings, section map[string]string, problems *settings.Problems) lookup.Lookup {
	if err := kafka.CheckTopic(s.String("topic")); err != nil {
		problems.Errorf("topic", "%v", err)
	}
	converters := p.worker.parseConverters(s, section, "", p.spec.In, problems)
	consumer := p.client(kafka.Consumer, "connector-lookup-", nil)
	consumer.AutoCreateTopics = false // A misspelt topic would be an empty table, in which every key is null.
	return &lookup.Topic{
		Name: name, Topic: s.String("topic"), Consumer: consumer,
		Key: converters.Key, Value: converters.Value, MaxBytes: s.Int("max.bytes"),
	}
}

func (p *classParser) parseAPILookup(name, prefix string, s abi.Settings, section map[string]string, problems *settings.Problems) lookup.Lookup {
	given := map[string]string{httpapi.MaxResponseSetting: maxLookupResponse}
	maps.Copy(given, section)
	given[httpapi.URLSetting] = s.String("url")
	for setting, value := range given {
		if !settings.IsSecret(setting) {
			given[setting] = keyAsVariable.Replace(value)
		}
	}
	parsed, found := settings.Parse(httpapi.Settings, given)
	api, more := httpapi.Parse(parsed, given)
	found.Add(more...)
	for _, v := range api.Variables {
		if v.Text != "key" {
			found.Errorf(v.Setting, "has a variable other than the key; a lookup knows only {key}")
		}
	}
	if len(api.Variables) == 0 && found.Err() == nil {
		found.Errorf(httpapi.URLSetting, "must have {key} in its path or its query, as in https://api.example.com/customers/{key}")
	}
	for _, problem := range found {
		if problem.Setting == httpapi.URLSetting {
			problem.Setting = "url"
		}
		problems.Add(problem)
	}
	api.Prefix, api.URLSetting, api.AllowsLinkLocal = prefix, "url", p.worker.allowsLinkLocal
	return &lookup.API{
		Name: name, Config: api, InFlight: int(s.Int("max.in.flight.requests")),
		CacheBytes: s.Int("max.bytes"), CacheTime: settings.Millis(s, "cache.ttl.ms"), MaxDepth: p.worker.policy.MaxDepth,
	}
}
