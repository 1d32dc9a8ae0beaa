package http

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/httpapi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

const (
	// partition is the name of a source's only partition.
	partition      = "http"
	maxOffsetBytes = 64 << 10
	maxOffsetDepth = 16
)

type source struct {
	api      *httpapi.Config
	maxDepth int
}

func newSource(c connector.Config) (connector.Source, error) {
	api, err := parseAPI(c)
	return &source{api: api, maxDepth: c.MaxDepth}, err
}

func (*source) Plan() connector.SourcePlan {
	return connector.SourcePlan{MaxTasks: 1, StoresOffsets: true, OffsetFileOptional: true}
}

// Prepare is never called for what a reader has read, because its inputs have their records.
func (*source) Prepare([]byte) (abi.Record, error) {
	return abi.Record{}, errors.New("this source makes its records of whole responses; give one to `ferrule try`")
}

// ShowOffset implements [connector.OffsetShaper].
func (*source) ShowOffset(_, offset string) (shownPartition, shownOffset map[string]any) {
	decoder := json.NewDecoder(strings.NewReader(offset))
	decoder.UseNumber()
	_ = decoder.Decode(&shownOffset) // A task reports an offset that it cannot read.
	return map[string]any{}, shownOffset
}

// ReadOffset implements [connector.OffsetShaper].
func (*source) ReadOffset(shownPartition, shownOffset map[string]any) (_, offset string, _ error) {
	if len(shownPartition) > 0 {
		return "", "", errors.New("this source has one partition, which is {}")
	}
	if shownOffset == nil {
		return partition, "", nil
	}
	text, err := json.Marshal(shownOffset)
	if err == nil {
		_, err = decodeOffset(string(text))
	}
	return partition, string(text), err
}

// decodeOffset returns null for an empty text. A plugin always gets its offset through JSON, so it is the same after a restart.
func decodeOffset(text string) (abi.Value, error) {
	if len(text) > maxOffsetBytes {
		return nil, fmt.Errorf("the offset has %d bytes, and the limit is %d", len(text), maxOffsetBytes)
	}
	var b abi.Builder
	reader := jsonvalue.Reader{MaxDepth: maxOffsetDepth}
	if err := reader.Read(&b, []byte(text)); err != nil {
		return nil, fmt.Errorf("the offset cannot be read: %w", err)
	}
	if offset := abi.Value(b); offset.IsNull() || offset.Kind() == abi.KindMap {
		return offset, nil
	}
	return nil, errors.New("the offset is not a map whose keys are strings")
}

// A cursor is a source's position, and turns the pages that follow it into inputs.
type cursor struct {
	source *source
	offset string // as JSON
}

func (c *cursor) next(ctx context.Context, plugin connector.Plugin) (abi.Poll, error) {
	offset, err := decodeOffset(c.offset)
	if err != nil {
		return abi.Poll{}, fmt.Errorf("%w; stop the connector, and reset its offsets", err)
	}
	return plugin.Next(ctx, offset)
}

// advance has the plugin parse a response. Unless that fails, it moves past the response, and returns how many milliseconds to wait.
func (c *cursor) advance(ctx context.Context, plugin connector.Plugin, response *abi.Response) (inputs []connector.Input, wait int64, _ error) {
	api := c.source.api
	if plugin.Traits().ReadsJSON {
		if err := api.ReadJSON(response, c.source.maxDepth); err != nil {
			return nil, 0, err
		}
	}
	before, _ := decodeOffset(c.offset) // next has read it.
	page, err := plugin.Parse(ctx, before, response)
	if err != nil {
		return nil, 0, err
	}

	offset := c.offset
	moveTo := func(next abi.Value) {
		if next != nil && err == nil {
			offset = string(jsonvalue.Append(nil, next))
			_, err = decodeOffset(offset)
		}
	}
	described := api.Describe(response)
	for i := range page.Entries {
		moveTo(page.Entries[i].Offset)
		input := inputOf(&page.Entries[i])
		input.Origin, input.Offset = fmt.Sprintf("item %d of a response (%s)", i+1, described), offset
		inputs = append(inputs, input)
	}
	moveTo(page.Offset)
	if err != nil {
		return nil, 0, fmt.Errorf("the plugin has made an offset that cannot be stored: %w", err)
	}
	if len(inputs) == 0 && offset != c.offset {
		inputs = []connector.Input{{Partition: partition, IsOffsetOnly: true}}
	}
	if len(inputs) > 0 {
		inputs[len(inputs)-1].Offset = offset
	}
	c.offset = offset
	return inputs, page.WaitMillis, nil
}

func inputOf(e *abi.Entry) connector.Input {
	input := connector.Input{Partition: partition, Raw: e.Value.Bytes()}
	if input.Raw == nil && !e.Value.IsNull() {
		input.Raw = jsonvalue.Append(nil, e.Value.Value)
	}
	if e.Error != "" {
		input.Err = errors.New(e.Error)
		return input
	}
	input.Record = &abi.Record{Topic: e.Topic, Partition: abi.None, Offset: abi.None, Timestamp: abi.None, Key: e.Key, Value: e.Value, Headers: e.Headers}
	if e.Timestamp > 0 {
		input.Record.Timestamp = e.Timestamp
	}
	return input
}

// Rehearse implements [connector.Rehearser].
func (s *source) Rehearse(plugin connector.Plugin) func(context.Context, []byte) (any, []connector.Input, error) {
	c := &cursor{source: s}
	return func(ctx context.Context, body []byte) (any, []connector.Input, error) {
		poll, err := c.next(ctx, plugin)
		if err != nil {
			return nil, nil, err
		}
		if poll.Request == nil {
			return nil, nil, fmt.Errorf("the plugin makes no request now, and asks to wait for %d ms", poll.WaitMillis)
		}
		shown, err := s.api.Show(poll.Request, http.MethodGet)
		if err != nil {
			return nil, nil, err
		}
		inputs, _, err := c.advance(ctx, plugin, &abi.Response{Method: shown.Method, Status: http.StatusOK, Body: body})
		return shown, inputs, err
	}
}
