package zeebe

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	jobTypes         = "job.types"
	topicHeader      = "job.header.topics"
	jobVariables     = "job.variables"
	valueFormat      = "job.value.format"
	headerVariables  = "job.variables.as.headers"
	retryBackoff     = "job.retry.backoff.ms"
	workerName       = "zeebe.client.worker.name"
	unreadWorkerName = "zeebe.client.job.worker"
	maxJobsActive    = "zeebe.client.worker.maxJobsActive"
	jobTimeout       = "zeebe.client.job.timeout"
)

// The choices of job.value.format.
const (
	formatString    = "string"
	formatJSON      = "json"
	formatVariables = "variables"
)

func sourceClass(tokens *oauth.Pool) connector.Class {
	return connector.Class{
		Names:     []string{"io.zeebe.kafka.connect.ZeebeSourceConnector", "ZeebeSourceConnector", "ZeebeSource"},
		Doc:       "Writes each of Zeebe's jobs to the topic that the job names, and completes the job once Kafka has it.",
		NewSource: func(c connector.Config) (connector.Source, error) { return newSource(c, tokens) },
		Settings: slices.Concat([]abi.Setting{
			{Name: jobTypes, Type: abi.TypeList, Default: "kafka", Doc: "The types of job to work on. They are divided among the tasks."},
			{Name: topicHeader, Default: "kafka-topic", Doc: "The custom header that holds a job's topic. Its whole text is one topic."},
			{Name: jobVariables, Type: abi.TypeList, Doc: "The variables to fetch with a job. When not given, all of them."},
			{Name: valueFormat, Default: formatString, Choices: []string{formatString, formatJSON, formatVariables},
				Doc: "A record's value: the job as a string of JSON text, as the original connector has it; the job as a JSON object; or only its variables, as an object."},
			{Name: headerVariables, Type: abi.TypeList, Doc: "The variables that also become Kafka headers. Write `variable:header` to give a header another name."},
			{Name: retryBackoff, Type: abi.TypeInt, Default: "10000", Max: math.MaxInt64,
				Doc: "How many milliseconds Zeebe waits before it offers a job again that the connector has failed."},
			{Name: workerName, Default: "kafka-connector", Doc: "The name under which the connector works on jobs."},
			{Name: unreadWorkerName, Doc: "Accepted, and has no effect. The original connector's examples set it, but that connector does not read it either."},
			{Name: maxJobsActive, Type: abi.TypeInt, Default: "100", Min: 1, Max: 100_000, Doc: "The most jobs of each type that a task holds at once."},
			{Name: jobTimeout, Type: abi.TypeInt, Default: "5000", Min: 1, Max: math.MaxInt64,
				Doc: "For how many milliseconds a job is locked. The lock is renewed while the job waits for Kafka. After a crash, a job waits this long for another task."},
			{Name: maxInFlight, Type: abi.TypeInt, Default: "64", Min: 1, Max: 4096,
				Doc: "The most requests to complete, fail or lock a job that one task has open at once."},
			{Name: maxMessageSize, Type: abi.TypeInt, Default: "16777216", Min: 1, Max: math.MaxInt32,
				Doc: "The largest reply with jobs, in bytes. Keep it well over the gateway's limit, which some versions apply before they turn the variables into JSON."},
		}, connectionSettings),
	}
}

// A source holds a validated config.
type source struct {
	to *connection

	types     []string
	variables []string
	worker    string
	maxActive int // of each type
	maxReply  int
	lockTime  time.Duration
	backoff   time.Duration

	topicHeader string
	format      string
	headers     []headerRule
	maxDepth    int
}

// A headerRule makes a Kafka header of a variable.
type headerRule struct{ variable, header string }

func newSource(given connector.Config, tokens *oauth.Pool) (connector.Source, error) {
	c := &config{settings: given.Settings}
	s := &source{
		to:          c.readConnection(tokens, "activate, complete, fail and update the jobs of its processes"),
		variables:   c.settings.List(jobVariables),
		worker:      c.settings.String(workerName),
		maxActive:   int(c.settings.Int(maxJobsActive)),
		maxReply:    int(c.settings.Int(maxMessageSize)),
		lockTime:    settings.Millis(c.settings, jobTimeout),
		backoff:     settings.Millis(c.settings, retryBackoff),
		topicHeader: c.settings.String(topicHeader),
		format:      c.settings.String(valueFormat),
		maxDepth:    given.MaxDepth,
	}
	s.types = slices.Compact(slices.Sorted(slices.Values(c.settings.List(jobTypes))))
	if len(s.types) == 0 {
		c.problems.Errorf(jobTypes, "is empty; name at least one type of job")
	}
	if s.topicHeader == "" {
		c.problems.Errorf(topicHeader, "is empty; name the custom header that holds a job's topic")
	}
	c.ignore("here, as in the original connector; use "+workerName, unreadWorkerName)
	s.headers = c.readHeaderRules(s.variables)
	if err := c.problems.Hand("", given.Warn); err != nil {
		return nil, err
	}
	return s, nil
}

// readHeaderRules takes the variables that are fetched, which are all of them if the list is empty.
func (c *config) readHeaderRules(fetched []string) []headerRule {
	var rules []headerRule
	for _, entry := range c.settings.List(headerVariables) {
		variable, header, isRenamed := strings.Cut(entry, ":")
		if !isRenamed {
			header = variable
		}
		rule := headerRule{strings.TrimSpace(variable), strings.TrimSpace(header)}
		switch {
		case rule.variable == "" || rule.header == "":
			c.problems.Errorf(headerVariables, "has %q, but each entry must be a variable, or variable:header", entry)
		case len(fetched) > 0 && !slices.Contains(fetched, rule.variable):
			c.problems.Errorf(headerVariables, "names the variable %s, which is not fetched; add it to %s", rule.variable, jobVariables)
		}
		rules = append(rules, rule)
	}
	return rules
}

// Plan stores no offsets, since Zeebe itself knows which jobs are completed.
func (s *source) Plan() connector.SourcePlan {
	return connector.SourcePlan{MaxTasks: len(s.types), InputsNameTopics: true}
}

// typesOf returns a task's share of the job types.
func (s *source) typesOf(task connector.Task) []string {
	var share []string
	for i := task.ID; i < len(s.types); i += max(task.Count, 1) {
		share = append(share, s.types[i])
	}
	return share
}
