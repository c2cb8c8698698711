package cli

import "syscall"

// cacheClaimAttributes end the command if drydock is killed, since its claim ends then too.
func cacheClaimAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
