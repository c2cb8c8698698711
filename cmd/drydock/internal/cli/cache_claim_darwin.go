package cli

import "syscall"

func cacheClaimAttributes() *syscall.SysProcAttr { return nil }
