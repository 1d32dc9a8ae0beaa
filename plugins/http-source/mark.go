package main

import (
	"maps"
	"slices"
	"time"
)

// The properties of an offset that castorm gives a meaning.
const (
	keyProperty       = "key"
	timestampProperty = "timestamp"
)

// maxFingerprints keeps an offset well within the host's limit. An item whose fingerprint is left out is sent again.
const maxFingerprints = 1000

// A mark says how far the items have been sent. It never changes, so copies may share its memory.
type mark struct {
	// properties are those of the last item. They leave out the timestamp.
	properties map[string]string
	// timestamp is the latest that an item has had.
	timestamp    time.Time
	hasTimestamp bool
	// seen has the fingerprints of the items with that very timestamp. It is nil in an offset that castorm or a user has written.
	seen []string
	// refused has the fingerprints of the latest round's items that no timestamp can cover: those that cannot be read, are ahead or are late.
	refused []string
}

func initialMark(c *config) mark {
	m := mark{properties: map[string]string{}}
	for _, pair := range c.pairs(initialSetting) {
		if !m.set(pair.Name, pair.Value) {
			c.refuse(initialSetting, "must have its timestamp in ISO 8601, such as 2024-05-08T07:55:44Z")
		}
	}
	return m
}

// set sets a property of a mark that is being made. It reports false for a timestamp that it cannot read.
func (m *mark) set(name, value string) bool {
	if name != timestampProperty {
		m.properties[name] = value
		return true
	}
	m.timestamp, m.hasTimestamp = parseISO(value, time.UTC)
	return m.hasTimestamp
}

// property returns a property as an offset has it.
func (m mark) property(name string) (value string, exists bool) {
	if name == timestampProperty {
		return instantText(m.timestamp), m.hasTimestamp
	}
	value, exists = m.properties[name]
	return value, exists
}

// covers reports whether an item has been sent. Without a timestamp nothing shows that, because a key may come again with new content.
func (m mark) covers(it *item) bool {
	switch {
	case !m.hasTimestamp || !it.hasTimestamp || it.timestamp.After(m.timestamp):
		return false
	case it.timestamp.Before(m.timestamp):
		return true
	case m.seen == nil:
		return it.key == m.properties[keyProperty]
	default:
		return slices.Contains(m.seen, it.fingerprint())
	}
}

// after returns the mark that also covers some more items. areEarlier says that they come before those that it has, in the list's order.
func (m mark) after(items []item, areEarlier bool) mark {
	m.properties = maps.Clone(m.properties)
	m.seen = slices.Clone(m.seen)
	for i := range items {
		it := &items[i]
		if it.err != nil || it.isAhead {
			continue
		}
		isLatest := it.hasTimestamp && (!m.hasTimestamp || it.timestamp.After(m.timestamp))
		if isLatest {
			m.timestamp = it.timestamp
			m.hasTimestamp = true
			m.seen = nil
		}
		if it.hasTimestamp && it.timestamp.Equal(m.timestamp) && !slices.Contains(m.seen, it.fingerprint()) {
			m.seen = latestFingerprints(append(m.seen, it.fingerprint()))
		}
		if isLatest || !areEarlier {
			maps.Copy(m.properties, it.properties)
		}
	}
	return m
}

func latestFingerprints(all []string) []string { return all[max(0, len(all)-maxFingerprints):] }

// instantText writes a time as Java's Instant does, with 0, 3, 6 or 9 digits after the seconds.
func instantText(t time.Time) string {
	fraction := ".000000000"
	switch nanos := t.Nanosecond(); {
	case nanos == 0:
		fraction = ""
	case nanos%1e6 == 0:
		fraction = ".000"
	case nanos%1e3 == 0:
		fraction = ".000000"
	}
	return t.UTC().Format("2006-01-02T15:04:05" + fraction + "Z")
}
