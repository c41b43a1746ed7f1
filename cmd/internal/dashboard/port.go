package dashboard

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Reserve holds the lock by which every supervisor knows to refuse connections to the port.
func Reserve(stateDir string, port int) (release func(), err error) {
	lock := flock.New(filepath.Join(stateDir, fmt.Sprintf("dashboard-%d.lock", port)))
	if err = os.MkdirAll(stateDir, 0o700); err == nil {
		err = lock.Lock()
	}
	return func() {
		_ = os.Remove(lock.Path()) // one that is left over is not held, and means nothing
		lock.Close()
	}, err
}
