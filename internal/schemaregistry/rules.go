package schemaregistry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// ErrRule is wrapped when a schema's data contract has a rule for what is about to be done.
var ErrRule = errors.New("Ferrule runs no data contract rules") //nolint:staticcheck // Ferrule is a name.

// maxMigrations bounds the versions that are searched for migration rules.
const maxMigrations = 1000

type ruleSet struct {
	Migration []rule `json:"migrationRules"`
	Domain    []rule `json:"domainRules"`
	Encoding  []rule `json:"encodingRules"`
}

type rule struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Mode     string `json:"mode"`
	Disabled bool   `json:"disabled"`
}

// checkRules returns an error for the first rule that is in force in one of the modes.
// A rule's onFailure is not consulted: going on without an ENCRYPT rule would write a field in clear, or pass its
// ciphertext on as if it were the value.
func (c *Client) checkRules(set ruleSet, action string, modes ...string) error {
	for _, r := range slices.Concat(set.Encoding, set.Domain, set.Migration) {
		mode := cmp.Or(r.Mode, "WRITEREAD")
		if r.Disabled || !slices.Contains(modes, mode) || slices.Contains(c.config.IgnoredRules, r.Name) {
			continue
		}
		advice := "if the data is right without that rule, list it in " + c.config.IgnoredRulesSetting
		if r.Type == "ENCRYPT" || r.Type == "ENCRYPT_PAYLOAD" {
			advice = "only a client that has the rule's key can do that"
		}
		return fmt.Errorf("%s it takes the %.50s rule %.100q, and %w; %s", action, r.Type, r.Name, ErrRule, advice)
	}
	return nil
}

func (c *Client) checkWriting(set ruleSet) error {
	return c.checkRules(set, "writing", "WRITE", "WRITEREAD")
}

func (c *Client) checkReading(set ruleSet) error {
	return c.checkRules(set, "reading", "READ", "WRITEREAD")
}

// checkLatestRules refuses to write to a subject whose latest version has rules for writing, whichever version would be used.
// It comes before any registration, because a new version that lacks the fields' tags would turn the rules off for other producers.
func (c *Client) checkLatestRules(ctx context.Context, subject string) error {
	found, err := c.getSchema(ctx, versionPath(subject, "latest"))
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return c.checkWriting(found.RuleSet)
}

// CheckSubjectRules fails with [ErrRule] if a subject's latest version has rules for writing. A rule can be added at any
// time, so a writer must call it again once validUntil has passed.
func (c *Client) CheckSubjectRules(ctx context.Context, subject string) (validUntil time.Time, _ error) {
	if err := checkSubject(subject); err != nil {
		return time.Time{}, err
	}
	interval := c.recheckInterval()
	checked, err := c.cached(ctx, cacheKey{kind: rulesCheck, subject: subject}, interval, func() (Registered, error) {
		err := c.checkLatestRules(ctx, subject)
		return Registered{validUntil: time.Now().Add(interval)}, err
	})
	return checked.validUntil, err
}

// CheckUpgrade returns an error if reading a subject's version from as its version to takes a migration rule.
// If from is 0, which means unknown, every earlier version counts.
func (c *Client) CheckUpgrade(ctx context.Context, subject string, from, to int) error {
	key := cacheKey{kind: upgradeCheck, subject: subject, from: from, to: to}
	_, err := c.cached(ctx, key, 0, func() (Registered, error) {
		if to-from > maxMigrations {
			return Registered{}, fmt.Errorf("it is more than %d versions older", maxMigrations)
		}
		for version := from + 1; version <= to; version++ {
			found, err := c.version(ctx, subject, version)
			if errors.Is(err, ErrNotFound) {
				continue
			}
			if err == nil {
				err = c.checkRules(found.RuleSet, "upgrading", "UPGRADE", "UPDOWN")
			}
			if err != nil {
				return Registered{}, err
			}
		}
		return Registered{}, nil
	})
	return err
}
