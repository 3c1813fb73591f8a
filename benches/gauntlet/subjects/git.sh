# shellcheck shell=bash
# Many short processes, pipes between them, and threads that pack.
# install: git libperl5.36
# unit: libz.so.1 deflateInit_ 200-2000
# call: git deflate 200-20000
# frame: deflate
# work: inflate* deflate*
export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a@localhost,DATE=2020-01-01T00:00Z}

run() {
  git init --quiet one
  cp -r /usr/share/perl/5.36/{Pod,Test2} one
  git -C one add .
  git -C one commit --quiet --message=first
  sed -i s/the/a/ one/Pod/*.pm
  git -C one commit --quiet --all --message=second
  git clone --quiet --no-local one two
  git -C two fsck
  git -C two log --patch --max-count=1 | cksum
  git -C two grep --threads=2 -cP 'sub \w+' | cksum
  rm -rf one two
}
