package provider

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

func TestReferences(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"open/app.properties": "user=ann\npassword=s3cr3t\nloop=${env:FERRULE_A}", "open/token": "s3cr3t\r\n", "open-not/token": "s3cr3t", "closed.properties": "k=s3cr3t",
		"open/large": strings.Repeat("x", 1<<20+1),
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(root)
	if err := os.Symlink("../closed.properties", "open/link"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("FERRULE_A", "a")
	t.Setenv("NOT_FERRULE_B", "s3cr3t")
	set, problems := Parse(map[string]string{
		"config.providers":            "file, dir,env",
		"config.providers.file.class": "org.apache.kafka.common.config.provider.FileConfigProvider", "config.providers.file.param.allowed.paths": "open",
		"config.providers.dir.class": "DirectoryConfigProvider", "config.providers.dir.param.allowed.paths": filepath.Join(root, "open"),
		"config.providers.env.class": "EnvVarConfigProvider", "config.providers.env.param.allowlist.pattern": "FERRULE_.*",
	})
	if len(problems) > 0 {
		t.Fatal(problems)
	}

	for in, want := range map[string]string{
		"${file:open/app.properties:user}:${file:open/app.properties:password}@${env:FERRULE_A}": "ann:s3cr3t@a",
		"${dir:open:token}": "s3cr3t", "${topic}-${env:FERRULE_A}": "${topic}-a", "${file:open/app.properties:loop}": "${env:FERRULE_A}",
	} {
		if r := set.Resolve(map[string]string{"x": in}); r.Config["x"] != want || len(r.Problems) > 0 {
			t.Errorf("%s: got %q, %v", in, r.Config["x"], r.Problems)
		}
	}
	for in, want := range map[string]string{
		"${dir:open:large}":           "at most 1 MiB",
		"${file:closed.properties:k}": "allowed.paths", "${file:open/../closed.properties:k}": "allowed.paths", "${file:open/link:k}": "allowed.paths",
		"${file:absent:k}": "allowed.paths", "${dir:open-not:token}": "allowed.paths", "${dir:open:link}": "allowed.paths",
		"${dir:open:../closed.properties}": "plain name", "${file:open/absent:k}": "no such file", "${file:open/app.properties:nope}": "no such key",
		"${env:NOT_FERRULE_B}": "allowlist.pattern", "${env:FERRULE_UNSET}": "no such environment variable", "${vault:a:b}": "taken as text",
		"${file:open:k}": "regular file", "${dir:open:.}": "regular file",
	} {
		if r := set.Resolve(map[string]string{"x": in}); r.Config["x"] != in || len(r.Problems) != 1 || !strings.Contains(r.Problems[0].Message, want) {
			t.Errorf("%s: got %q, %v; want a problem with %q", in, r.Config["x"], r.Problems, want)
		}
	}

	r := set.Resolve(map[string]string{"secret": "${dir:open:token}", "missing": "${env:FERRULE_UNSET}"})
	_, found := settings.Parse([]abi.Setting{{Name: "secret", Type: abi.TypeInt}, {Name: "missing", Type: abi.TypeInt}}, r.Config)
	if all := r.Report(found); len(all) != 2 || all[1].Message != "is what ${dir:open:token} gives, but must be a whole number" {
		t.Errorf("got %v", all)
	}
}

func TestDeclarationsAreChecked(t *testing.T) {
	_, problems := Parse(map[string]string{
		"config.providers": "a,b,c", "config.providers.a.class": "VaultProvider",
		"config.providers.b.class": "EnvVarConfigProvider", "config.providers.b.param.allowlist.pattern": "(",
		"config.providers.c.class": "FileConfigProvider", "config.providers.c.param.allowed.path": "/etc",
	})
	if len(problems) != 3 || problems[0].Setting != "config.providers.a.class" || !strings.Contains(problems[2].Message, "did you mean config.providers.c.param.allowed.paths?") {
		t.Errorf("got %v", problems)
	}
}
