// The New Task dialog's fields for a TRACE task.

import { element } from '../app/dom.js';
import { textField } from '../app/fields.js';

export function createTraceFields() {
  const fields = {
    endpoint: textField('Endpoint', { name: 'endpoint', placeholder: 'All, or such as GET /orders/{id}' }),
    minDuration: textField('Minimum duration', { name: 'min_duration', value: '500ms' }),
    dumpPeriod: textField('Stack every', { name: 'dump_period', value: '10ms' }),
    maxTraces: textField('Traces to keep', { name: 'max_traces', value: '5', inputmode: 'numeric' }),
  };
  return {
    view: element('fieldset', { class: 'task-rule task-requests' }, element('legend', {}, 'Requests'), ...Object.values(fields).map(({ label }) => label)),
    read: () => ({
      endpoint: fields.endpoint.input.value,
      minDuration: fields.minDuration.input.value,
      dumpPeriod: fields.dumpPeriod.input.value,
      maxTraces: fields.maxTraces.input.value,
    }),
  };
}
