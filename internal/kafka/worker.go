// Package kafka is how Ferrule talks to Kafka. It reads the properties of Kafka's Java clients, makes every
// franz-go client, says what kind of failure an error is, and writes records with or without transactions.
package kafka

import (
	"maps"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A Role is what a client is for. It is also the prefix of the client's settings.
type Role string

// The roles.
const (
	Consumer Role = "consumer"
	Producer Role = "producer"
	Admin    Role = "admin"
)

var roles = []Role{Consumer, Producer, Admin}

func (r Role) workerPrefix() string   { return string(r) + "." }
func (r Role) overridePrefix() string { return string(r) + ".override." }

// IsWorkerSetting reports whether [ParseWorker] answers for this key of a worker's file.
func IsWorkerSetting(name string) bool {
	// These belong to the REST API, whatever their prefix suggests.
	if name == "admin.listeners" || strings.HasPrefix(name, "admin.listeners.") {
		return false
	}
	return slices.Contains(WorkerSettingNames(), name) ||
		slices.ContainsFunc(roles, func(r Role) bool { return strings.HasPrefix(name, r.workerPrefix()) })
}

// IsConnectorSetting reports whether [Worker.Client] answers for this key of a connector's config.
func IsConnectorSetting(name string) bool {
	return slices.ContainsFunc(roles, func(r Role) bool { return strings.HasPrefix(name, r.overridePrefix()) })
}

// WorkerSettingNames returns the settings without a prefix that [ParseWorker] reads.
func WorkerSettingNames() []string {
	return slices.Concat([]string{bootstrapServers, policySetting, allowlistSetting, tokenFilesSetting}, securityNames, connectionNames)
}

// Worker is the part of a worker's file that concerns Kafka clients. It is safe for concurrent use.
type Worker struct {
	// Admins are the clients that the worker's connectors share.
	Admins SharedAdmins

	props    map[string]string
	policy   policy
	reported settings.Problems
}

// ParseWorker checks the keys of a worker's file for which [IsWorkerSetting]
// holds. It returns a Worker even when there are errors, so that connectors
// can be checked in the same pass.
func ParseWorker(raw map[string]string) (*Worker, settings.Problems) {
	w := &Worker{props: maps.Clone(raw)}
	maps.DeleteFunc(w.props, func(name, _ string) bool { return !IsWorkerSetting(name) })
	w.policy, w.reported = parsePolicy(w.props)
	for _, role := range roles {
		r := w.reader(role, nil, nil)
		r.loginMayFollow = true
		r.client(role)
		w.reported.Add(r.problems...)
	}
	return w, slices.Clone(w.reported)
}

// TokenFiles returns the files that a connector's config may have sent to a broker as its token.
func (w *Worker) TokenFiles() []string {
	return (&reader{values: under("", w.props)}).list(tokenFilesSetting)
}

// Client returns the settings of one of a connector's clients. Each of these
// wins over the ones before it: Connect's defaults, the given defaults, the
// worker's "<role>." settings, the connector's "<role>.override." settings.
//
// A problem names the key as the user wrote it, and those that [ParseWorker]
// returned are left out. Client reads key stores but connects to nothing.
func (w *Worker) Client(role Role, defaults, connector map[string]string) (*Config, settings.Problems) {
	overrides := under(role.overridePrefix(), connector)
	problems := w.policy.enforce(overrides)
	r := w.reader(role, defaults, overrides)
	r.problems = problems
	client := r.client(role)
	return client, slices.DeleteFunc(r.problems, func(p settings.Problem) bool { return slices.Contains(w.reported, p) })
}

// Parse returns the settings of a client from properties that have no prefix,
// over Connect's defaults for the role. They may name no token file but those given.
func Parse(role Role, props map[string]string, tokenFiles ...string) (*Config, settings.Problems) {
	r := &reader{values: under("", props), tokenFiles: tokenFiles}
	client := r.client(role)
	return client, r.problems
}

func (w *Worker) reader(role Role, defaults map[string]string, overrides values) *reader {
	own := under("", defaults)
	maps.Copy(own, under(role.workerPrefix(), w.props))
	workers := under("", w.props)
	maps.Copy(workers, own)
	maps.Copy(own, overrides)

	all := under("", w.props)
	inherited := []string{bootstrapServers}
	// The worker's credentials are for the worker's cluster only.
	servers, hasServers := own[bootstrapServers]
	sameCluster := !hasServers || servers.text == all[bootstrapServers].text
	switch {
	case role == Admin:
		inherited = slices.Concat(inherited, securityNames, connectionNames)
	case own[securityProtocol].text == "" && sameCluster:
		delete(own, securityProtocol) // an empty one must not hide the worker's
		inherited = append(inherited, securityNames...)
	}
	maps.DeleteFunc(all, func(name string, _ value) bool { return !slices.Contains(inherited, name) })
	maps.Copy(all, own)
	return &reader{
		values: all, ofWorker: true, tokenFiles: w.TokenFiles(),
		otherBrokers:     namesOtherBrokers(overrides, workers),
		otherTokenServer: overrides[tokenURL].text != "" && overrides[tokenURL].text != workers[tokenURL].text,
	}
}
