package rollout

import "testing"

func TestRollBackAfterACrash(t *testing.T) {
	const two = "start w M@1 N@1; config c m=M n=N; push M@2; pass c m; "
	for name, script := range map[string]string{
		"rejected settings are on trial again":  two + "config c m=M,a:b n=N; crash c m; rollback c; is c M@1,a:b? N@1; crash c m; is c M@1 N@1",
		"held settings go, and the build stays": two + "config c m=M,a:b n=N; crash c m -1; rollback c; is c M@2 N@1; allow c; is c M@2,a:b? N@1",
		"the stage that holds comes first":      two + "push M@3; push N@2; crash c m -1; rollback c; is c M@2 N@2?",
		"a new stage has nothing to go back to": two + "config c m=M n=N o=Bundled; crash c o; rollback c; fails no earlier version; is c M@2 N@1 bundled!",
		"another stage can still be named":      two + "config c m=M n=N o=Bundled; crash c o; rollback c m; is c M@1 N@1 bundled!",
	} {
		t.Run(name, func(t *testing.T) { newWorld(t).run(script) })
	}
}
