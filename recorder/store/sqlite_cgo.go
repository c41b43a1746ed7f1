//go:build cgo

package store

/*
// Two settings of the driver's SQLite, for which the driver has no call.
typedef struct sqlite3 sqlite3;
int sqlite3_config(int, ...), sqlite3_db_config(sqlite3*, int, ...), sqlite3_auto_extension(void (*)(void));
int sqlite3_uri_boolean(const char*, const char*, int);
const char *sqlite3_db_filename(sqlite3*, const char*);
enum { SQLITE_CONFIG_MEMSTATUS = 9, SQLITE_DBCONFIG_ENABLE_TRIGGER = 1003 };

static void stopCountingMemory(void) { sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); }

static int applyTriggersOption(sqlite3 *db, char **error, const void *api) {
	int on = sqlite3_uri_boolean(sqlite3_db_filename(db, "main"), "triggers", 1);
	return sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, on, (int*)0);
}
static void addTriggersOption(void) { sqlite3_auto_extension((void (*)(void))applyTriggersOption); }
*/
import "C"

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"syscall"

	"github.com/mattn/go-sqlite3"
)

// SQLite counts its memory under one lock, for which the connections on all cores would queue at
// each allocation. This must be set before any use.
func init() { C.stopCountingMemory() }

// withoutTriggers returns the option for a connection that runs no trigger. They guard the records
// against other programs, and would double the cost of an insert.
func withoutTriggers() string {
	C.addTriggersOption()
	return "triggers=off"
}

func hasCode(err error, codes ...sqlite3.ErrNo) bool {
	failure, ok := errors.AsType[sqlite3.Error](err)
	return ok && slices.Contains(codes, failure.Code)
}

func cannotShareWAL(err error) bool { return hasCode(err, sqlite3.ErrReadonly, sqlite3.ErrCantOpen) }

func isTooBig(err error) bool { return hasCode(err, sqlite3.ErrTooBig) }

// IsDamage reports whether err comes from what the database holds, so that trying again cannot help.
func IsDamage(err error) bool {
	_, system := errors.AsType[syscall.Errno](err)
	return err != nil && !system && !errors.Is(err, errNewer) && !errors.Is(err, ErrTouched) &&
		!hasCode(err, sqlite3.ErrBusy, sqlite3.ErrLocked, sqlite3.ErrProtocol, sqlite3.ErrNomem, sqlite3.ErrFull,
			sqlite3.ErrIoErr, sqlite3.ErrReadonly, sqlite3.ErrCantOpen, sqlite3.ErrPerm)
}

// copyPages makes to a copy of from in one transaction, so its readers see the old or the new.
func copyPages(to, from *sql.DB) error {
	return withDriver(to, func(to *sqlite3.SQLiteConn) error {
		return withDriver(from, func(from *sqlite3.SQLiteConn) error {
			backup, err := to.Backup("main", from, "main")
			if err != nil {
				return err
			}
			done, err := backup.Step(-1)
			if err == nil && !done {
				err = errors.New("another program is writing to the database")
			}
			return cmp.Or(err, backup.Finish())
		})
	})
}

func withDriver(db *sql.DB, use func(*sqlite3.SQLiteConn) error) error {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(driver any) error { return use(driver.(*sqlite3.SQLiteConn)) })
}
