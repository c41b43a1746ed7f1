package trace

import (
	"fmt"
	"net"
	"testing"
)

func listenAt(t *testing.T, name string) {
	t.Helper()
	listener, err := net.Listen("unix", name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
}

func offlineTracer() *Tracer {
	return &Tracer{options: Options{Offline: true}, bound: map[string]int{}}
}

// Older versions of Node.js pad an abstract name with zero bytes.
func TestAnotherProgramsNameIsNeverOurs(t *testing.T) {
	tracer, prefix := offlineTracer(), "@"+t.TempDir()
	for name, padding := range map[string]string{"plain": "", "padded": "\x00\x00", "with space": "", "zero\x00inside": ""} {
		listenAt(t, prefix+name+padding)
		if tracer.noteBound(prefix + name); tracer.isBound(prefix + name) {
			t.Errorf("%q counts as the tree's own", name)
		}
	}
}

func TestAbstractNamesGoWithTheirSockets(t *testing.T) {
	tracer, lasting := offlineTracer(), "@"+t.TempDir()
	tracer.noteBound(lasting)
	listenAt(t, lasting)
	tracer.noteBound("/a/file")
	for i := range 4 * recentBinds {
		name := fmt.Sprint(lasting, i)
		if tracer.noteBound(name); !tracer.isBound(name) {
			t.Fatalf("%s was forgotten before its bind could be made", name)
		}
	}
	if len(tracer.bound) > 2*recentBinds+2 || !tracer.isBound(lasting) || !tracer.isBound("/a/file") {
		t.Errorf("%d names are kept; the lasting one: %t, the file: %t", len(tracer.bound), tracer.isBound(lasting), tracer.isBound("/a/file"))
	}
}
