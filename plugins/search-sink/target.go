package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

const (
	topicPlaceholder = "${topic}"
	maxIndexBytes    = 255
	maxStreamPart    = 100
	// forbiddenInNames are the characters that a server takes in no index's name.
	forbiddenInNames = `\/*?"<>| ,#:`
)

var errUnmapped = errors.New("the record's topic is not in " + resourceMapSetting + "; add it, as topic:name")

// A target says where and how one topic's records are written.
type target struct {
	topic         string
	index         abi.Value // a string
	ignoresKey    bool
	ignoresSchema bool
}

// targets finds each topic's target.
type targets struct {
	settings   abi.Settings
	mapped     map[string]string // the indices that the config names, by topic
	onlyMapped bool
	areStreams bool
	// streamPrefix is the type and the dataset of a data stream whose name is made of its topic.
	streamPrefix string
	// last is the target of the latest record, because records come in long runs of one topic.
	last target
}

func newTargets(settings abi.Settings, found *problems) *targets {
	usage := settings.String(resourceUsageSetting)
	t := &targets{settings: settings, mapped: map[string]string{}, onlyMapped: usage != "DISABLED", areStreams: strings.HasSuffix(usage, "DATASTREAM")}
	t.readMapping(indexMapSetting, found)
	t.readMapping(resourceMapSetting, found)
	hasResources := len(settings.List(resourceMapSetting)) > 0
	if t.onlyMapped && !hasResources {
		found.add(resourceMapSetting, "is required with "+resourceUsageSetting+"="+usage+"; give topic:name for each topic")
	}
	if !t.onlyMapped && hasResources {
		found.add(resourceUsageSetting, "must say what the names in "+resourceMapSetting+" are, such as INDEX or ALIAS_INDEX")
	}
	t.readStreamName(found)
	return t
}

func (t *targets) readMapping(setting string, found *problems) {
	for _, pair := range t.settings.List(setting) {
		topic, name, _ := strings.Cut(pair, ":")
		topic = strings.TrimSpace(topic)
		name = strings.TrimSpace(name)
		switch {
		case topic == "" || !isName(name):
			found.add(setting, "has "+pair+"; write topic:name, with a name in lower case that an index may have")
		case t.mapped[topic] != "":
			found.add(setting, "maps the topic "+topic+" a second time; keep one name for it")
		}
		t.mapped[topic] = name
	}
}

func (t *targets) readStreamName(found *problems) {
	kind := strings.ToLower(t.settings.String(streamTypeSetting))
	dataset := t.settings.String(streamDatasetSetting)
	hasKind := kind != "" && kind != "none"
	if !hasKind && dataset == "" {
		return
	}
	const rule = "one word, with no hyphen or capital and none of " + forbiddenInNames
	if t.onlyMapped {
		found.add(resourceUsageSetting, "names the targets, and so do "+streamTypeSetting+" and "+streamDatasetSetting+"; keep one of the two ways")
	}
	if !hasKind || !isStreamPart(kind) {
		found.add(streamTypeSetting, "must be one word for a data stream, such as LOGS or METRICS")
	}
	if !isStreamPart(dataset) {
		found.add(streamDatasetSetting, "is required for a data stream, and must be "+rule)
	}
	if !isName(t.namespaceOf("topic")) {
		found.add(streamNamespaceSetting, "must be text that an index's name may have, and may hold "+topicPlaceholder)
	}
	t.areStreams = true
	t.streamPrefix = kind + "-" + dataset + "-"
}

func isName(text string) bool {
	return text != "" && len(text) <= maxIndexBytes && text == strings.ToLower(text) && !strings.ContainsAny(text, forbiddenInNames)
}

func isStreamPart(text string) bool {
	return isName(text) && len(text) <= maxStreamPart && !strings.Contains(text, "-")
}

// of returns a topic's target, which is valid until the next call.
func (t *targets) of(topic string) (*target, error) {
	if t.last.index != nil && t.last.topic == topic {
		return &t.last, nil
	}
	index, isMapped := t.mapped[topic]
	switch {
	case isMapped:
	case t.onlyMapped:
		return nil, errUnmapped
	case t.streamPrefix != "":
		index = t.streamPrefix + t.namespaceOf(topic)
	default:
		index = indexOf(topic)
	}
	s := t.settings
	generatesIDs := s.Bool(generatedIDsSetting) && s.String(writeMethodSetting) != upsert
	t.last = target{
		topic:         strings.Clone(topic),
		index:         abi.String(index),
		ignoresKey:    generatesIDs || s.Bool(ignoreKeySetting) || slices.Contains(s.List(ignoreKeyTopics), topic),
		ignoresSchema: s.Bool(ignoreSchemaSetting) || slices.Contains(s.List(ignoreSchemaTopics), topic),
	}
	return &t.last, nil
}

func (t *targets) namespaceOf(topic string) string {
	namespace := strings.ReplaceAll(t.settings.String(streamNamespaceSetting), topicPlaceholder, topic)
	return truncate(strings.ToLower(namespace), maxStreamPart)
}

// indexOf returns the index that Confluent's connector writes a topic to.
func indexOf(topic string) string {
	index := truncate(strings.ToLower(topic), maxIndexBytes)
	if strings.HasPrefix(index, "-") || strings.HasPrefix(index, "_") {
		index = index[1:]
	}
	if index == "." || index == ".." {
		return strings.ReplaceAll(index, ".", "dot")
	}
	return index
}

// truncate leaves no part of a character at the end.
func truncate(text string, maxBytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
}
