package file

import (
	"errors"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

var sourceClass = connector.Class{
	Names:          []string{"org.apache.kafka.connect.file.FileStreamSourceConnector", "FileStreamSourceConnector", "FileStreamSource"},
	Doc:            "Follows a file, and makes a record of each line.",
	WorkerSettings: workerSettings,
	Settings: []abi.Setting{
		{Name: "file", Required: true, Doc: "The file. Standard input cannot be read, as it cannot be read again after a crash."},
		{Name: "topic", Required: true, Doc: "The topic to write to."},
		{Name: "batch.size", Type: abi.TypeInt, Default: "2000", Min: 1, Max: 1 << 20, Doc: "The most lines that are read at once."},
	},
	NewSource: func(c connector.Config) (connector.Source, error) {
		loc, err := locate(c)
		s := &source{location: loc, topic: c.Settings.String("topic"), batch: int(c.Settings.Int("batch.size")), maxLine: c.MaxRecordBytes}
		if topicErr := kafka.CheckTopic(s.topic); topicErr != nil && s.topic != "" {
			err = errors.Join(err, &abi.SettingError{Setting: "topic", Message: topicErr.Error()})
		}
		return s, err
	},
}

var lineSchema = &abi.Schema{Type: abi.KindString}

type source struct {
	location       location
	topic          string
	batch, maxLine int
}

func (*source) Plan() connector.SourcePlan {
	return connector.SourcePlan{MaxTasks: 1, StoresOffsets: true}
}

func (s *source) Prepare(line []byte) (abi.Record, error) {
	if !utf8.Valid(line) {
		return abi.Record{}, errors.New("the line is not UTF-8; have its writer use UTF-8, and pass over such lines with errors.tolerance=all and a dead letter queue")
	}
	value := make(abi.Builder, 0, len(line)+8)
	value.Bytes(abi.KindString, line)
	return abi.Record{
		Topic: s.topic, Partition: abi.None, Offset: abi.None, Timestamp: abi.None,
		Value: abi.Data{Value: abi.Value(value), Schema: lineSchema},
	}, nil
}

func (s *source) Open(task connector.Task, offsets map[string]string) (connector.Reader, error) {
	r := &reader{source: s, task: task}
	return r, r.at.parse(offsets[s.location.path])
}
