package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/host"
)

// defaultWait is how long a command waits for the connectors to change over.
const defaultWait = 2 * time.Minute

// A build identifies a module in the API's answers.
type build struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Hash    string `json:"hash"`
}

func (b build) title() string { return strings.TrimSpace(b.Name + " " + b.Version) }

func (b build) shortHash() string { return fmt.Sprintf("%.12s", b.Hash) }

func (b build) String() string {
	if b.Hash == "bundled" {
		return "the bundled build"
	}
	return strings.TrimSpace(fmt.Sprintf("%s (sha256 %s)", b.title(), b.shortHash()))
}

// allowCommand returns the command that clears a connector's ban of the build.
func (b build) allowCommand(connector string) string {
	return fmt.Sprintf("ferrule plugin allow %s %s", shellWord(connector), shellWord(b.shortHash()))
}

type deployment struct {
	ID         string     `json:"id"`
	Build      build      `json:"build"`
	At         time.Time  `json:"at"`
	Cause      string     `json:"cause"`
	Types      []string   `json:"types"`
	Only       []string   `json:"only"`
	Workers    []string   `json:"workers"`
	Connectors []progress `json:"connectors"`
	Done       bool       `json:"done"`
}

type progress struct {
	Name    string `json:"name"`
	Outcome string `json:"outcome"`
	Reason  string `json:"reason"`
}

// attachModule makes a file the body of a call, and adds its name and SHA-256 to the query.
func attachModule(call *apiCall, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	call.upload, err = io.ReadAll(io.LimitReader(file, host.MaxPluginBytes+1))
	switch {
	case err != nil:
		return err
	case len(call.upload) == 0:
		return fmt.Errorf("%s is empty; build it again with `ferrule plugin build`", path)
	case len(call.upload) > host.MaxPluginBytes:
		return fmt.Errorf("%s is larger than %d MiB, which is the limit for a plugin", path, host.MaxPluginBytes>>20)
	}
	call.query.Set("file", filepath.Base(path))
	call.query.Set("sha256", fmt.Sprintf("%x", sha256.Sum256(call.upload)))
	return nil
}

func checkTimeout(timeout time.Duration) error {
	if timeout <= 0 {
		return fmt.Errorf("--timeout is %v, but must be more than 0, as in 90s or 5m", timeout)
	}
	return nil
}

func pluginPushCommand() *cobra.Command {
	var only []string
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "push FILE",
		Short: "Deploy a plugin to a running worker and its cluster",
		Long: "Deploy a plugin, and wait until each connector that uses it has swapped it in or refused it.\n" +
			"The worker needs plugin.push.enable=true, which `ferrule dev` sets.",
		Args: func(command *cobra.Command, args []string) error {
			if slices.Contains(only, "") {
				return errors.New("--only has an empty name; name the connectors, or leave the flag out to deploy to all")
			}
			if err := checkTimeout(timeout); err != nil {
				return err
			}
			return asInUsage(command, args)
		},
	}
	command.Flags().Var((*nameList)(&only), "only", "deploy it as a canary to these `connectors` alone, separated by commas")
	command.Flags().DurationVar(&timeout, "timeout", defaultWait, "how long to wait for the connectors")
	return withClient(command, func(command *cobra.Command, api *apiClient, args []string) error {
		call := apiCall{method: http.MethodPost, path: []string{"ferrule", "deployments"}, query: url.Values{"only": only}}
		if err := attachModule(&call, args[0]); err != nil {
			return err
		}
		var pushed deployment
		if err := api.do(command.Context(), call, &pushed); err != nil {
			return err
		}
		return followPush(command, api, pushed, timeout)
	})
}

// followPush prints each change in a deployment's progress until it is done.
func followPush(command *cobra.Command, api *apiClient, latest deployment, timeout time.Duration) error {
	out := command.OutOrStdout()
	if len(latest.Only) == 0 {
		printLine(out, "pushed %v", latest.Build)
	} else {
		printLine(out, "pushed %v as a canary for %s", latest.Build, strings.Join(latest.Only, ", "))
	}
	printed := map[string]progress{}
	report := func(d deployment) (isDone bool) {
		latest = d
		for _, p := range d.Connectors {
			if printed[p.Name] != p {
				printLine(out, "%s: %s", p.Name, withReason(inWords(p.Outcome), p.Reason))
			}
			printed[p.Name] = p
		}
		return d.Done
	}
	var err error
	if !report(latest) {
		poll := apiCall{method: http.MethodGet, path: []string{"ferrule", "deployments", latest.ID}}
		err = await(command.Context(), api, poll, timeout, report)
	}
	if err != nil {
		return fmt.Errorf("%w; the push is not undone, and `ferrule plugin deployments` shows how far it has got", err)
	}
	if len(latest.Connectors) == 0 && len(latest.Only) == 0 {
		printLine(out, "no connector uses %s yet; the build is stored for those that will", strings.Join(latest.Types, " or "))
	}
	problems := latest.problems()
	for _, problem := range problems {
		printLine(command.ErrOrStderr(), "ferrule: %s", problem)
	}
	if len(problems) > 0 {
		return errReported
	}
	return nil
}

// problems says of each connector that should run a finished deployment, and does not, what the user can do.
func (d deployment) problems() (problems []string) {
	for _, p := range d.Connectors {
		name := shellWord(p.Name)
		switch {
		case p.Outcome == "refused":
			problems = append(problems, fmt.Sprintf("%s has refused the build, and keeps the one before; fix the build or the connector's settings", p.Name))
		case p.Outcome == "rolled_back":
			problems = append(problems, fmt.Sprintf("%s has rolled the build back, and bans it; push a fixed one, or try it again with `%s`", p.Name, d.Build.allowCommand(p.Name)))
		case p.Outcome == "held":
			problems = append(problems, fmt.Sprintf("%s holds, and delivers nothing; push a fixed build, or run `ferrule plugin rollback %s` or `ferrule plugin allow %s`", p.Name, name, name))
		case p.Outcome == "skipped" && len(d.Only) > 0:
			problems = append(problems, fmt.Sprintf("the canary does not serve %s, because %s", p.Name, p.Reason))
		}
	}
	for _, name := range d.Only {
		if !slices.ContainsFunc(d.Connectors, func(p progress) bool { return p.Name == name }) {
			problems = append(problems, fmt.Sprintf("the canary does not serve %s, which does not use %s; check the names in --only", name, strings.Join(d.Types, " or ")))
		}
	}
	return problems
}

// A nameList is a flag of names, separated by commas. Unlike the library's own, it keeps an empty name, so that it can be refused.
type nameList []string

func (l *nameList) String() string { return strings.Join(*l, ",") }
func (l *nameList) Type() string   { return "names" }

// Set adds names. A comma in one is written with a backslash before it.
func (l *nameList) Set(text string) error {
	const comma = "\x00" // No argument can hold this.
	for name := range strings.SplitSeq(strings.ReplaceAll(text, `\,`, comma), ",") {
		*l = append(*l, strings.TrimSpace(strings.ReplaceAll(name, comma, ",")))
	}
	return nil
}
