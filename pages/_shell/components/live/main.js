// Entry point of the live component. `data.component` selects the class to mount.

const COMPONENTS_BY_NAME = { Sliders, Charts: LiveCharts, Channel };

export default (context) => mountComponent(COMPONENTS_BY_NAME[context.data.component], context);
