package cli

import "syscall"

// cacheClaimAttributes makes the kernel kill the command if drydock is killed, because the lock on the cache entry is
// lost at that moment.
func cacheClaimAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
