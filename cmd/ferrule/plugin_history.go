package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// A history says which builds serve a connector, and which have.
type history struct {
	Name   string `json:"name"`
	Stages []struct {
		Stage            string `json:"stage"`
		Build            build  `json:"build"`
		OnTrial          bool   `json:"on_trial"`
		Held             string `json:"held"`
		RejectedSettings string `json:"rejected_settings"`
	} `json:"stages"`
	Terms []term `json:"history"`
	Bans  []struct {
		Build  build  `json:"build"`
		Reason string `json:"reason"`
	} `json:"bans"`
	Behind []string `json:"behind"`
}

type term struct {
	Stage  string    `json:"stage"`
	Build  build     `json:"build"`
	From   time.Time `json:"from"`
	Until  time.Time `json:"until"`
	End    string    `json:"end"`
	Reason string    `json:"reason"`
}

func showTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

func pluginHistoryCommand() *cobra.Command {
	command := &cobra.Command{Use: "history CONNECTOR", Short: "Show each build of a connector, when it served, and why it stopped", Args: asInUsage}
	return withClient(command, func(command *cobra.Command, api *apiClient, args []string) error {
		var h history
		if err := api.do(command.Context(), connectorCall(http.MethodGet, args[0], "history", nil), &h); err != nil {
			return err
		}
		h.print(command.OutOrStdout())
		return nil
	})
}

func (h history) print(out io.Writer) {
	if len(h.Terms) == 0 {
		printLine(out, "%s has run no plugin yet", h.Name)
	} else {
		rows := [][]string{{"STAGE", "BUILD", "SHA-256", "FROM", "UNTIL", "STATE"}}
		for _, t := range h.Terms {
			rows = append(rows, []string{t.Stage, t.Build.title(), t.Build.shortHash(), showTime(t.From), showTime(t.Until), h.stateOf(t)})
		}
		printTable(out, rows)
	}
	if warnings := h.warnings(); len(warnings) > 0 {
		fmt.Fprintln(out)
		for _, warning := range warnings {
			printLine(out, "%s", warning)
		}
	}
}

func (h history) stateOf(t term) string {
	if t.End == "swapped" && t.Reason != "" {
		return t.Reason
	}
	if t.End != "" {
		return withReason(inWords(t.End), t.Reason)
	}
	for _, s := range h.Stages {
		switch {
		case s.Stage != t.Stage:
		case s.Held != "":
			return "held"
		case s.OnTrial:
			return "serving, on trial"
		}
	}
	return "serving"
}

// warnings lists the bans, holds and rejected settings, each with the command that ends it.
func (h history) warnings() (lines []string) {
	name := shellWord(h.Name)
	for _, ban := range h.Bans {
		lines = append(lines, fmt.Sprintf("banned: %v: %s", ban.Build, ban.Reason), "  to take it again: "+ban.Build.allowCommand(h.Name))
	}
	for _, s := range h.Stages {
		if s.Held != "" {
			lines = append(lines, fmt.Sprintf("held: %s: %s", s.Stage, s.Held), "  to go on: push a fixed build, or ferrule plugin rollback "+name+", or ferrule plugin allow "+name)
		}
		if s.RejectedSettings != "" {
			lines = append(lines, fmt.Sprintf("rejected settings: %s runs with its earlier settings: %s", s.Stage, s.RejectedSettings), "  to try them again: ferrule plugin allow "+name)
		}
	}
	if len(h.Behind) > 0 {
		lines = append(lines, "still changing over on "+strings.Join(h.Behind, ", "))
	}
	return lines
}

func pluginRollbackCommand() *cobra.Command {
	var stage string
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "rollback CONNECTOR",
		Short: "Return a connector to the build before, on every worker",
		Long:  "Undo a connector's latest swap, and ban that build for it. The ban outlasts restarts, until `ferrule plugin allow` clears it.",
		Args: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("stage") && stage == "" {
				return errors.New("--stage is empty; give an alias, or leave the flag out to undo the latest swap")
			}
			if err := checkTimeout(timeout); err != nil {
				return err
			}
			return asInUsage(command, args)
		},
	}
	command.Flags().StringVar(&stage, "stage", "", "roll back only the stage with this `alias`; that of a mapper, decoder, sink or source is its role")
	command.Flags().DurationVar(&timeout, "timeout", defaultWait, "how long to wait for the workers")
	return withClient(command, func(command *cobra.Command, api *apiClient, args []string) error {
		query := url.Values{}
		if stage != "" {
			query.Set("stage", stage)
		}
		var h history
		if err := api.do(command.Context(), connectorCall(http.MethodPost, args[0], "rollback", query), &h); err != nil {
			return err
		}
		isDone := func(latest history) bool {
			h = latest
			return len(h.Behind) == 0
		}
		if !isDone(h) {
			if err := await(command.Context(), api, connectorCall(http.MethodGet, args[0], "history", nil), timeout, isDone); err != nil {
				return fmt.Errorf("%w; the rollback is stored, so do not repeat it, but it has not reached %s; see the connector's status", err, printable(strings.Join(h.Behind, ", ")))
			}
		}
		out := command.OutOrStdout()
		printLine(out, "%s is rolled back, and now runs:", h.Name)
		for _, s := range h.Stages {
			printLine(out, "  %s: %v", s.Stage, s.Build)
		}
		for _, warning := range h.warnings() {
			printLine(out, "%s", warning)
		}
		return nil
	})
}

func pluginAllowCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "allow CONNECTOR [BUILD]",
		Short: "Clear a connector's ban of a build, or end its hold",
		Long: "Clear a connector's ban of a build, which it then takes again if that is the latest. BUILD is NAME@VERSION, or at least 6 digits of its SHA-256.\n" +
			"Without BUILD, clear every ban and refusal, try rejected settings again, and end a hold by accepting what is held.",
		Args: asInUsage,
	}
	return withClient(command, func(command *cobra.Command, api *apiClient, args []string) error {
		query := url.Values{"build": args[1:]}
		var h history
		if err := api.do(command.Context(), connectorCall(http.MethodPost, args[0], "allow", query), &h); err != nil {
			return err
		}
		allowed := "every build"
		if len(args) > 1 {
			allowed = args[1]
		}
		printLine(command.OutOrStdout(), "%s allows %s again, and takes the latest build that it allows", h.Name, allowed)
		return nil
	})
}
