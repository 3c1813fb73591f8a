# Calls, hashes, sorting, regular expressions and exceptions; prints a checksum.
use strict;

sub fib { my $n = shift; $n < 2 ? $n : fib($n - 1) + fib($n - 2) }

my $total = 0;
for my $turn (1 .. 12 * ($ARGV[0] // 1)) {
    $total += fib(23);
    my @words = map { sprintf "w%dx%d", $_ * 7919 % 1009, $turn } 1 .. 40_000;
    my ($text, %seen) = join " ", @words;
    $seen{$1}++ while $text =~ /w(\d+)/g;
    $total += keys(%seen) + length join "", sort { reverse($a) cmp reverse($b) } @words;
    $total += eval { 10 / ($_ % 5) } // 1 for 1 .. 30_000;
}
print "$total\n";
