# shellcheck shell=bash
# A master and two workers that drop their privileges, with a reload on the way.
# install: curl
# unpack: nginx
# unit: nginx ngx_http_process_request 4000
# call: nginx writev 4000
# frame: ngx_process_events_and_timers
# work: ngx_*
run() {
  seq 20 >page
  cat >nginx.conf <<END
daemon off; user nobody nogroup; worker_processes 2; pid nginx.pid; events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen 127.0.0.1:$PORT; root .; }
}
END
  serve nginx -p "$PWD" -e stderr -c nginx.conf
  get 'page?[1-2000]' | sort | cksum
  kill -HUP "$(<nginx.pid)"
  sleep 1
  get 'page?[1-2000]' | sort | cksum
  kill -QUIT "$(<nginx.pid)"
  served
}
