package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

// format is the version of everything that workers store or exchange. Every release must read all earlier versions.
const format = 1

// keyMark starts every key, which distinguishes Ferrule's topics from those of other programs.
const keyMark = "ferrule:"

type envelope[V any] struct {
	Format int `json:"format"`
	Value  V   `json:"value"`
}

func encode(value any) []byte {
	if value == nil {
		return nil
	}
	text, _ := json.Marshal(envelope[any]{format, value}) // Every value is plain data, so this cannot fail.
	return text
}

func decode[V any](text []byte) (value V, _ error) {
	var e envelope[json.RawMessage]
	if err := json.Unmarshal(text, &e); err != nil || e.Format < 1 {
		return value, errors.New("it is damaged")
	}
	if e.Format > format {
		return value, fmt.Errorf("it has format %d, and this Ferrule reads up to %d; upgrade it", e.Format, format)
	}
	// The decoder's error is not returned, because it may quote a config.
	if json.Unmarshal(e.Value, &value) != nil {
		return value, errors.New("it is damaged")
	}
	return value, nil
}

// decodeRecord returns nil for a tombstone, and for a kind of key that a later release has added.
func decodeRecord(key string, text []byte) (any, error) {
	if text == nil {
		return nil, nil
	}
	switch kind, _, _ := strings.Cut(key, ":"); kind + ":" {
	case connectorKey:
		return decode[Definition](text)
	case loggerKey:
		return decode[logLevel](text)
	case rolloutKey:
		return decode[rollout.Connector](text)
	case deploymentKey:
		return decode[rollout.Deployment](text)
	case uploadKey:
		return decode[rollout.Upload](text)
	case reportKey:
		return decode[Report](text)
	case topicKey:
		return decode[bool](text)
	case offsetKey, ownerKey:
		return decode[string](text)
	default:
		return nil, nil
	}
}
