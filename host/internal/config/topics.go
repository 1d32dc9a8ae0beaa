package config

import (
	"regexp"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java/regex"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// SinkSettings say what a sink reads.
var SinkSettings = []abi.Setting{
	{Name: "topics", Type: abi.TypeList, Doc: "The topics to read. Give this or topics.regex."},
	{Name: "topics.regex", Doc: "A Java regular expression. Every topic whose whole name it matches is read."},
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// Topics is a sink's subscription: names, or a pattern.
type Topics struct {
	Names   []string
	Pattern *regex.Pattern
}

// Includes reports whether the sink reads the topic.
func (t Topics) Includes(topic string) bool {
	return slices.Contains(t.Names, topic) || t.Pattern != nil && t.Pattern.Matches(topic)
}

func parseTopics(raw map[string]string, deadLetterTopic string, problems *settings.Problems) Topics {
	s, _ := settings.Parse(SinkSettings, raw) // Any text is a list, and a string.
	t := Topics{Names: s.List("topics")}
	switch pattern := s.String("topics.regex"); {
	case pattern == "" && len(t.Names) == 0:
		problems.Errorf("topics", "a sink needs topics or topics.regex")
	case pattern != "" && len(t.Names) > 0:
		problems.Errorf("topics.regex", "cannot be used together with topics; remove one")
	case pattern != "":
		var err error
		if t.Pattern, err = regex.Compile(pattern); err != nil {
			problems.Errorf("topics.regex", "%v", err)
		}
	}

	checkName := func(setting, name string) {
		if !topicName.MatchString(name) {
			problems.Errorf(setting, "%q is no topic name: those have up to 249 letters, digits, dots, hyphens and underscores", name)
		}
	}
	for _, name := range t.Names {
		checkName("topics", name)
	}
	if deadLetterTopic != "" {
		checkName("errors.deadletterqueue.topic.name", deadLetterTopic)
		if t.Includes(deadLetterTopic) {
			problems.Errorf("errors.deadletterqueue.topic.name", "the connector would read its own dead letters; choose a topic that topics and topics.regex leave out")
		}
	}
	return t
}
